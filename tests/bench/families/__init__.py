"""One module for each family. tests/bench/run finds every @case in them."""
