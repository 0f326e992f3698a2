"""IOzone's standard NFS client run, on the kernel's own client and server."""

import json
from pathlib import Path

import pytest

from harness import BIN, in_rig

pytestmark = [pytest.mark.extended]

# The guest reads this machine's files slowly, so the programs are copied in first.
RUN = """set -e
cp -P "$0/lockstep" "$0/lockstep-agent" "$0/iozone" /run/bin
/run/bin/lockstep-agent --version
cd "$GUEST_OUT"
/run/bin/iozone -azcR -U "$NFS3_MOUNT" -f "$NFS3_MOUNT/testfile" -b out.xls \\
    -g 64 -y 64 --json out.json >out.txt
/run/bin/iozone -+q 1 -ace -r 64 -i 0 -i 1 -i 2 -f "$NFS3_MOUNT/testfile" -U "$NFS3_MOUNT" \\
    -g 64 --json paused.json >/dev/null
ls -A "$NFS3_MOUNT" >left.txt"""


@pytest.mark.time_limit(900)
def test_every_read_after_a_remount_comes_from_the_server(tmp_path: Path) -> None:
    settings = {"KNFS_OUT": tmp_path, "KNFS_TIMEOUT": 800}
    in_rig("with-kernel-nfs", "sh", "-c", RUN, BIN, env=settings, timeout=850)
    results = json.loads((tmp_path / "out.json").read_text())["results"]
    reads = [result for result in results if result["test"].endswith("read")]
    assert (len(results), len(reads)) == (13, 7)
    assert all(read["evidence"]["server_read_bytes"] >= 65536 for read in reads)
    assert "iozone test complete.\nExcel output is below:" in (tmp_path / "out.txt").read_text()
    assert b"Stride Read Report" in (tmp_path / "out.xls").read_bytes()
    assert "testfile" not in (tmp_path / "left.txt").read_text()
    paused = json.loads((tmp_path / "paused.json").read_text())
    assert (paused["status"], len(paused["results"])) == ("ok", 6)
