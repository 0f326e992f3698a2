"""`lockstep xor` against an independent computation."""

import os
import random
from pathlib import Path

import pytest

from harness import MIB, lockstep


def xor_of(data: bytes) -> str:
    """Folds the file, as one little-endian integer, in half until one word is left."""
    value, words = int.from_bytes(data, "little"), (len(data) + 3) // 4
    while words > 1:
        words = (words + 1) // 2
        value = (value >> 32 * words) ^ (value & ((1 << 32 * words) - 1))
    return f"{value:08x}\n"


def test_words_are_little_endian_and_the_rate_goes_to_standard_error(tmp_path: Path) -> None:
    file = tmp_path / 'it\'s "é" a file'
    file.write_bytes(bytes([1, 2, 3, 4, 0x10]))
    outcome = lockstep("xor", file.name, cwd=tmp_path, save=False)
    assert outcome.stdout == "04030211\n"
    assert "B/s" in outcome.stderr


def test_every_short_length(tmp_path: Path) -> None:
    noise = random.Random(1).randbytes(70)
    file = tmp_path / "data"
    for length in range(71):
        file.write_bytes(noise[:length])
        assert lockstep("xor", file, save=False).stdout == xor_of(noise[:length]), length


@pytest.mark.parametrize("cold", [False, True])
def test_a_large_file_with_a_ragged_end(tmp_path: Path, cold: bool) -> None:
    data = random.Random(2).randbytes(67 * MIB + 4099)
    file = tmp_path / "data"
    with file.open("wb") as opened:
        opened.write(data)
        opened.flush()
        if cold:
            os.fsync(opened.fileno())
            os.posix_fadvise(opened.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    outcome = lockstep("xor", file)
    assert outcome.stdout == xor_of(data)
    result = outcome.result("xor.read")
    assert result["bytes"] == len(data)
    assert result["method"]["xor"] == outcome.stdout.strip()
    assert file.read_bytes() == data


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("missing", "No such file"),
        (".", "is a directory"),
        ("fifo", "a pipe"),
        ("/proc/version", "does not state its size"),
    ],
)
def test_what_is_no_file_is_refused(tmp_path: Path, name: str, cause: str) -> None:
    os.mkfifo(tmp_path / "fifo")
    outcome = lockstep("xor", tmp_path / name, status=2, save=False)
    assert outcome.stdout == ""
    assert cause in outcome.stderr


def test_a_file_shorter_than_it_claims_gives_no_digits() -> None:
    outcome = lockstep("xor", "/sys/devices/system/cpu/online", status=1, save=False)
    assert outcome.stdout == ""
    assert "ends before its stated size" in outcome.stderr
