"""IOzone mode, against IOzone's own output and command lines in the folder iozone/."""

import json
import os
import re
import signal
import struct
import zipfile
import zlib
from pathlib import Path
from typing import Any

import pytest

from harness.commands import BIN, LOCKSTEP, Outcome, lockstep, run, start

SAMPLES = Path(__file__).parent / "iozone"
SAMPLE_COMMANDS = re.findall(
    r"^(\S+)\.txt +exit 0 +iozone (.*)", (SAMPLES / "INDEX.txt").read_text(), re.MULTILINE
)
PUBLISHED = (SAMPLES / "commands.txt").read_text().splitlines()
BANNER_LINES = 16


def iozone(flags: str, cwd: Path, **options: Any) -> Outcome:
    return lockstep("iozone", *flags.split(), cwd=cwd, **options)


def layout(text: str) -> list[str]:
    """The lines after the banner, less the figures."""
    lines = []
    for line in text.splitlines()[BANNER_LINES:]:
        if re.fullmatch(r"[ \d]+", line):
            # A figure that fits its column is hidden with its padding, so the widths still count.
            line = line[:24] + re.sub(r" +\d+", lambda m: "#".rjust(len(m[0])), line[24:])
        elif re.match(r'"\d+"', line):
            line = re.sub(r" [1-9]\d* ", " # ", line)
        lines.append(line if "Resolution" in line else re.sub(r" *\d+\.\d+", " #.#", line))
    return lines


def sheet_cells(path: Path) -> list[tuple[int, int, bytes]]:
    """Each record's type, length, and place and text."""
    data, cells = path.read_bytes(), []
    while data:
        kind, length = struct.unpack_from("<HH", data)
        body, data = data[4 : 4 + length], data[4 + length :]
        cells.append((kind, length, body[: 8 + body[7]] if kind == 4 else body[:7]))
    return cells


@pytest.mark.parametrize("name, flags", [s for s in SAMPLE_COMMANDS if "-+m" not in s[1]])
def test_output_has_the_layout_of_iozones(name: str, flags: str, target: Path) -> None:
    outcome = run(BIN / "iozone", *flags.split(), cwd=target)
    expected = layout((SAMPLES / f"{name}.txt").read_text())
    if name.startswith("12"):
        # IOzone labels these two rows of the CPU report by their places, wrongly.
        for wrong, right in (("Read", "Random read"), ("Re-read", "Random write")):
            expected = [line.replace(wrong.rjust(15), right.rjust(15)) for line in expected]
    assert layout(outcome.stdout) == expected
    assert outcome.stdout.startswith("\tIozone: Lockstep")
    assert all(re.fullmatch(r'\t[^"]+', line) for line in outcome.stderr.splitlines())
    if "-b" in flags:
        assert sheet_cells(target / f"{name}.xls") == sheet_cells(SAMPLES / f"{name}.xls")
        (target / f"{name}.xls").unlink()
    assert not list(target.iterdir())


def reduced(command: str, directory: Path) -> str:
    """A published command line with small sizes."""
    flags = command.removeprefix("iozone ")
    flags = re.sub(r"-([sgn]) ?\w+", r"-\1 256k", flags)
    flags = re.sub(r"-r ?(1m|1024k|16384k)", "-r 128k", flags)
    flags += " -g 64k" if re.search(r"-R?a", flags) and "-g" not in flags else ""
    return flags.replace("DIR", str(directory))


@pytest.mark.parametrize(
    "command", [c for c in PUBLISHED if not re.search(r"-U|-\+m.*-t|-t.*-\+m", c)]
)
def test_published_command_lines_run(command: str, target: Path) -> None:
    if "-i 1 -w" in command:
        iozone(f"-s 256k -i 0 -w -f {target}/testfile", target)
    outcome = iozone(reduced(command, target), target)
    assert "\niozone test complete.\n" in outcome.stdout
    assert outcome.results and all(result["value"] > 0 for result in outcome.results)


@pytest.mark.parametrize(
    "flags",
    [
        "-E -i0 -i2 -i3 -i4 -i5 -i6 -i7 -i9 -i10 -i11 -i12 -c",
        "-B -G",
        "-D -c",
        "-H 4 -W",
        "-t 3 -+p 67",
        "-K -p -P 1 -+D -+l -j 3 -J 0.001",
        "-+w 50 -+y 20 -+C 20 -+r -i 0 -i 1",
        "-t 2 -x -+k -+N",
    ],
)
def test_every_byte_is_right_however_it_was_moved(flags: str, target: Path) -> None:
    outcome = iozone(f"-+d -s 812k -r 4k {flags}", target)
    assert len(outcome.results) >= 4
    assert not list(target.iterdir())


def test_the_table_holds_the_measured_rates_in_each_unit(target: Path) -> None:
    for flag, unit_bytes in (("", 1024), ("-O", 65536), ("-N", 65536)):
        outcome = iozone(f"-s 1000 -r 64 {flag}", target)
        row = [int(field) for field in outcome.stdout.splitlines()[-3].split()]
        assert {result["bytes"] for result in outcome.results} == {15 * 65536}
        rates = [result["rates"]["summed"] / unit_bytes for result in outcome.results]
        figures = [1e6 / rate for rate in rates] if flag == "-N" else rates
        assert row == pytest.approx([1000, 64, *figures], abs=1.01)


@pytest.mark.parametrize("flags", ["-f mine", "-f mine -i 2", "-t 2 -F new mine", "-f link"])
def test_a_users_file_is_never_written(flags: str, target: Path) -> None:
    content = os.urandom(65536)
    (target / "mine").write_bytes(content)
    (target / "link").symlink_to("mine")
    outcome = iozone(f"-s 64 {flags}", target, status=2)
    assert "not a file that Lockstep made" in outcome.stderr
    assert (target / "mine").read_bytes() == content
    assert {path.name for path in target.iterdir()} == {"mine", "link"}


def test_a_users_file_is_read_and_left_and_an_empty_one_is_used(target: Path) -> None:
    (target / "mine").write_bytes(b"x" * 65536)
    assert iozone("-s 64 -i 1 -f mine", target).result("iozone.read")["bytes"] == 65536
    assert "has 64 kB" in iozone("-s 128 -i 1 -+E -f mine", target, status=2).stderr
    assert (target / "mine").read_bytes() == b"x" * 65536
    (target / "empty").touch()
    iozone("-s 64 -i 0 -f empty", target)
    assert (target / "empty").read_bytes() == b""


def test_kept_files_serve_later_runs_and_are_checked(target: Path) -> None:
    kept = target / "iozone.tmp"
    assert "add -i 0" in iozone("-s 256 -i 1", target, status=2).stderr
    iozone("-s 256 -w", target)
    assert len(zlib.compress(kept.read_bytes())) >= 256 * 1024
    iozone("-s 128 -i 2 -w -+d", target)
    iozone("-s 256 -r 4 -r 64 -i 1 -w -+d", target)
    with kept.open("r+b") as file:
        file.seek(40960)
        file.write(bytes(512))
    assert "verify failed" in iozone("-s 256 -i 1 -+d", target, status=1).stderr
    iozone("-s 256 -i 1", target)
    assert not kept.exists()


@pytest.mark.parametrize("passes", ["-i 0", "-i 0 -i 2", "-i 0 -i 6", "-i 0 -i 11", "-i 0 -B"])
def test_data_that_is_made_before_a_brief_pass_is_the_right_data(target: Path, passes: str) -> None:
    iozone(f"-s 1024 -r 64 -w {passes}", target)
    assert len(zlib.compress((target / "iozone.tmp").read_bytes())) >= 1024 * 1024
    iozone("-s 1024 -r 4 -i 1 -+d", target)


def test_a_kept_file_that_was_added_to_is_the_users(target: Path) -> None:
    iozone("-s 64 -i 0 -w", target)
    with (target / "iozone.tmp").open("ab") as file:
        file.write(b"notes\n" * 100)
    iozone("-s 64 -i 0", target, status=2)
    assert (target / "iozone.tmp").read_bytes().endswith(b"notes\n")


def test_only_a_mount_point_is_remounted(target: Path) -> None:
    assert "not a mount point" in iozone(f"-U {target}", target, status=2).stderr


def test_two_workers_never_share_a_file(target: Path) -> None:
    assert "two workers" in iozone("-t 2 -F a ./a", target, status=2).stderr
    assert not list(target.iterdir())


def test_duplicate_pages_are_the_share_asked_for(target: Path) -> None:
    iozone("-t 2 -s 4m -i 0 -w -+w 40 -+y 50", target)
    pages = [re.findall(b"(?s).{4096}", path.read_bytes()) for path in target.iterdir()]
    assert len(set(pages[0])) / 1024 == pytest.approx(0.8, abs=0.01)
    assert sum(a == b for a, b in zip(*pages, strict=True)) / 1024 == pytest.approx(0.4, abs=0.01)


def test_latency_files_show_iozones_access_patterns(target: Path) -> None:
    def records(name: str) -> list[int]:
        lines = (target / name).read_text().splitlines()
        return [int(line.split()[0]) // 4 for line in lines if line.startswith(" ")]

    iozone("-s 256 -r 4 -Q -+z", target)
    assert records("wol.dat") == list(range(64))
    assert records("revol.dat") == list(range(63, -1, -1))
    assert records("recwol.dat") == [0] * 64
    assert records("strol.dat")[:9] == [0, 17, 34, 51, 1, 18, 35, 52, 2]
    assert records("randrol.dat") == records("randwol.dat") != records("wol.dat")
    assert sorted(records("randrol.dat")) == list(range(64))
    histogram = (target / "Iozone_histogram.txt").read_text()
    assert sum(map(int, re.findall(r"^ +[\d.]+ +(\d+)$", histogram, re.MULTILINE))) == 13 * 64
    (target / "wol.dat").write_text("mine")
    assert "wol.dat is not" in iozone("-s 256 -Q", target, status=2).stderr


def test_warm_reads_are_called_cached_on_standard_error(target: Path) -> None:
    outcome = iozone("-s 4m -r 64 -i 0 -i 1", target)
    assert "cached" in outcome.findings("iozone.reread")
    assert outcome.stderr.count("\tcached") == 1


def test_a_workbook_has_charts_and_a_page_is_written(target: Path) -> None:
    iozone("-a -g 128 -i 0 -b out.xlsx --html out.html", target)
    with zipfile.ZipFile(target / "out.xlsx") as book:
        assert any(name.startswith("xl/charts/") for name in book.namelist())
    assert "iozone.rewrite" in (target / "out.html").read_text()


@pytest.mark.parametrize("name", ["out.xls", "out.xlsx"])
def test_a_sheet_replaces_an_earlier_one_and_nothing_else(target: Path, name: str) -> None:
    for _ in range(2):
        iozone(f"-s 64 -i 0 -b {name}", target)
    (target / name).write_text("precious")
    refused = lockstep("iozone", "-s", 64, "-b", name, save=False, cwd=target, status=2)
    assert "would overwrite" in refused.stderr
    assert (target / name).read_text() == "precious"


def test_an_interrupt_fails_the_run_and_removes_the_file(target: Path) -> None:
    with start(LOCKSTEP, "iozone", "-t", "1", "-+q", "60", cwd=target) as process:
        assert process.stdout
        while b"Min xfer" not in (line := process.stdout.readline()):
            assert line
        process.send_signal(signal.SIGINT)
        stdout, _ = process.communicate(timeout=30)
    assert process.returncode == 130
    assert b"complete" not in stdout
    assert not list(target.iterdir())


def test_flags_their_saved_plan_and_their_result_run_the_same_passes(
    target: Path, tmp_path: Path
) -> None:
    plan, result = tmp_path / "plan.toml", tmp_path / "result.json"
    for flags in ("-a -g 128 -y 32 -i 0 -i 2 -+n", "-l 1 -u 2 -s 128 -+k -i 0 -i 8 -e -+d"):
        first = iozone(f"{flags} --save-plan {plan}", target)
        result.write_text(json.dumps(first.json))
        passes = [(each["test"], each["params"]) for each in first.results]
        for source in (plan, result):
            again = lockstep("run", source)
            assert [(each["test"], each["params"]) for each in again.results] == passes
    assert "iozone.rewrite" in iozone("-a --dry-run", target, save=False).stdout
    assert not list(target.iterdir())


def test_version_and_help(target: Path) -> None:
    version = iozone("-v", target, save=False).stdout
    assert next(line for line in version.splitlines() if "Version" in line).split()[2] == "3.508"
    assert "-+m FILE" in iozone("--help", target, save=False).stdout
    iozone("", target, save=False, status=2)


@pytest.mark.rig("with-sshd")
def test_cluster_mode_over_ssh(target: Path) -> None:
    env = {"RSH": f"ssh -F {os.environ['SSH_CONFIG']}"}
    for directory in ("c0", "c1"):
        (target / directory).mkdir()
    lines = f"nl-host {target}/c0 /opt/iozone/bin/iozone\nnl-host {target}/c1 {LOCKSTEP}\n"
    for name in ("clients", "filename", "ioz.cfg", "host.cfh", "clientlist"):
        (target / name).write_text(lines * 2)

    outcome = iozone(dict(SAMPLE_COMMANDS)["13-cluster"], target, env=env, save=False)
    assert layout(outcome.stdout) == layout((SAMPLES / "13-cluster.txt").read_text())
    assert not list(target.glob("c?/*"))
    for command in PUBLISHED:
        if "-+m" in command and "-t" in command:
            assert "Children see" in iozone(reduced(command, target), target, env=env).stdout
            if "-w" in command:
                kept = {str(path.relative_to(target)) for path in target.glob("c?/*")}
                assert kept == {"c0/iozone.DUMMY.0", "c1/iozone.DUMMY.1"}

    (target / "clients").write_text(f"nl-host {target}/missing iozone\n")
    assert "/missing" in iozone("-t 1 -+m clients", target, env=env, status=2).stderr
    (target / "clients").write_text(f"nl-host {target} /not/installed/lockstep pushed\n")
    iozone("-t 1 -i 0 -w -+m clients", target, env=env)
    assert (target / "pushed").stat().st_size == 512 * 1024
