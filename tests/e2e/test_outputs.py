"""No output costs the user a file or a hang, wherever it leads."""

import fcntl
import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from harness import LOCKSTEP, MIB, lockstep, run, start, wait_until
from harness.checks import assert_one_line_names, contents
from harness.made_up_results import FORMAT_1

QUICK = ["os", "--tests", "loop", "--duration", "10ms"]


def shell(script: str, *arguments: object, status: int = 0) -> str:
    """Runs the script with the controller as $0, and returns its standard error."""
    return run("bash", "-c", script, LOCKSTEP, *arguments, status=status).stderr


def history() -> list[Path]:
    return sorted(Path(os.environ["XDG_STATE_HOME"]).rglob("*-*.json"))


# /dev/stdout itself is tried only over a private /dev, below.
@pytest.mark.parametrize("name", ["-", "/proc/self/fd/1", "{log}"])
def test_an_output_to_a_redirected_stream_is_appended(tmp_path: Path, name: str) -> None:
    log = tmp_path / "log"
    log.write_text("earlier\n")
    shell('"$0" report "$1" --csv "$2" >>"$3"', FORMAT_1, name.format(log=log), log)
    assert log.read_text().startswith("earlier\ntest,")
    assert contents(tmp_path) == ["log"]


@pytest.mark.root
def test_dev_stdout_is_written_to_and_never_replaced(tmp_path: Path) -> None:
    script = """mount -t tmpfs private-dev /dev
        mknod -m 666 /dev/null c 1 3
        mknod -m 666 /dev/urandom c 1 9
        ln -s /proc/self/fd/1 /dev/stdout
        "$0" "$@" --json /dev/stdout >result.json
        echo earlier >log
        "$0" "$@" --csv /dev/stdout >>log
        test -L /dev/stdout"""
    run("unshare", "--mount", "bash", "-ec", script, LOCKSTEP, *QUICK, cwd=tmp_path)
    assert json.loads((tmp_path / "result.json").read_text())["status"] == "ok"
    assert (tmp_path / "log").read_text().startswith("earlier\ntest,")


def test_a_refused_run_keeps_the_last_outputs_and_stays_out_of_the_history(
    tmp_path: Path, target: Path
) -> None:
    files = [tmp_path / "result.json", tmp_path / "result.csv"]
    flags = ["--json", files[0], "--csv", files[1]]
    lockstep(*QUICK, *flags)
    before = [file.read_text() for file in files]
    lockstep("disk", target / "missing", *flags, status=2)
    assert [file.read_text() for file in files] == before
    assert len(history()) == 1


def test_an_output_keeps_its_mode_owner_and_links(tmp_path: Path) -> None:
    private, linked, twin = tmp_path / "private", tmp_path / "linked", tmp_path / "twin"
    private.touch()
    private.chmod(0o640)
    if os.geteuid() == 0:
        os.chown(private, 1234, 5678)
    linked.write_text("x" * MIB)
    twin.hardlink_to(linked)
    before = private.stat()
    lockstep("report", FORMAT_1, "--json", private, "--csv", linked)
    after = private.stat()
    assert after.st_size > 0
    assert (after.st_mode, after.st_uid, after.st_gid) == (0o100640, before.st_uid, before.st_gid)
    assert twin.read_text().startswith("test,") and "xxx" not in twin.read_text()


def test_an_input_is_not_replaced_under_another_name(tmp_path: Path) -> None:
    result, twin = tmp_path / "result.json", tmp_path / "twin"
    result.write_bytes(FORMAT_1.read_bytes())
    twin.hardlink_to(result)
    assert_one_line_names(lockstep("report", result, "--csv", twin, save=False, status=2), "input")
    assert result.read_bytes() == FORMAT_1.read_bytes()


def test_an_option_is_not_taken_for_a_files_name(tmp_path: Path) -> None:
    outcome = lockstep(*QUICK, "--html", "--json", "x", cwd=tmp_path, status=2)
    assert_one_line_names(outcome, "--html", "--json")
    assert contents(tmp_path) == []


@pytest.mark.parametrize("flags", [[], ["--json", "-"]], ids=str)
def test_standard_output_on_a_full_disk_fails(flags: list[str]) -> None:
    error = shell('"$0" "$@" >/dev/full', "report", FORMAT_1, *flags, status=1)
    assert error.count("cannot write standard output: No space left") == 1


def test_a_fifo_is_written_when_it_is_read_and_given_up_on_sigterm(tmp_path: Path) -> None:
    fifo = tmp_path / "fifo"
    os.mkfifo(fifo)

    def runs_ended() -> int:
        return sum('"status":"ok"' in file.read_text() for file in history())

    with start(LOCKSTEP, *QUICK, "--csv", fifo) as process:
        wait_until(lambda: runs_ended() == 1, "the run to end")
        assert fifo.read_text().startswith("test,")
        assert process.wait(30) == 0
    with start(LOCKSTEP, *QUICK, "--csv", fifo) as process:
        wait_until(lambda: runs_ended() == 2, "the run to end")
        process.terminate()
        assert process.wait(8) != 0
        assert process.stderr and b"nothing is reading it" in process.stderr.read()


def test_a_paused_reader_holds_up_no_run(target: Path) -> None:
    reader, writer = os.pipe()
    os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
    command = [LOCKSTEP, "iozone", "-i0", "-s", "64", "-r", "4", "-r", "8"]
    with start(*command, cwd=target, stdout=writer, stderr=subprocess.STDOUT) as process:
        os.close(writer)
        wait_until(lambda: any('"status":"ok"' in f.read_text() for f in history()), "the run")
        assert process.poll() is None
        with open(reader, "rb") as pipe:
            assert b"iozone test complete" in pipe.read()
        assert process.wait(30) == 0


def test_a_killed_sweep_keeps_every_finished_phase(tmp_path: Path, target: Path) -> None:
    result = tmp_path / "result.json"
    # The last point takes minutes.
    rates = ",".join(f"{rate}kiops" for rate in range(100, 250)) + ",0.01iops"
    flags = ["--tests", "write", "--size", "8k", "--block", "4k", "--no-flush", "--rate", rates]

    def is_saved(text: str) -> bool:
        return text.count('"test":"disk.write"') >= 150 and text.rstrip().endswith("\n]}")

    with start(LOCKSTEP, "disk", target, *flags, "--json", result) as process:
        wait_until(lambda: result.exists() and is_saved(result.read_text()), "150 phases", 90)
        process.send_signal(signal.SIGKILL)
    for file in (result, *history()):
        assert len(lockstep("report", file).results) == 150
    wait_until(lambda: not contents(target), "the agent to clear up")


def test_a_result_too_large_for_memory_is_refused(tmp_path: Path) -> None:
    file = tmp_path / "large.json"
    file.write_text('{"format":1,"status":"ok","results":[' + "{}," * 3_000_000 + "{}]}")
    assert_one_line_names(lockstep("report", file, status=2), file, "nearly empty")

    sound = json.loads(FORMAT_1.read_text())
    results = json.dumps(sound.pop("results"))[1:-1]
    copies = 60 * MIB // len(results)
    file.write_text(json.dumps(sound)[:-1] + ',"results":[' + ",".join([results] * copies) + "]}")
    outcome = lockstep("report", file, under=["prlimit", f"--as={250 * MIB}"], status=2)
    assert_one_line_names(outcome, file, "memory", "ulimit -v")

    os.truncate(file, 2048 * MIB)
    assert_one_line_names(lockstep("report", file, status=2), file, "limit of 1 GiB")
