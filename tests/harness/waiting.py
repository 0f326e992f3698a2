"""Bounded waits for a condition, so that no test sleeps and hopes."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

T = TypeVar("T")


def wait_until(condition: Callable[[], T | None], what: str, seconds: float = 30) -> T:
    """Returns the first true value of `condition`."""
    deadline = time.monotonic() + seconds
    while True:
        # A run may remove a directory while the condition is looking through it.
        with suppress(FileNotFoundError):
            if value := condition():
                return value
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {seconds} s for {what}")
        time.sleep(0.01)
