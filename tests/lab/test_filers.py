"""With no flags, a filer's figures are those of its disk. LOCKSTEP_FILERS=40 tries more filers."""

import math
import os
import random
from pathlib import Path

import pytest

from harness import MIB, lockstep

pytestmark = [pytest.mark.filer, pytest.mark.time_limit(400)]


def drawn(seed):
    draw = random.Random(seed)
    filer = {"disk": draw.randint(30, 100), "memory": draw.randint(160, 320), "async": seed % 2}
    hosts = 4 if seed % 4 == 1 and seed > 1 else 1
    if seed > 2:
        filer |= {"link": draw.choice([0, 0, 300, 600, 1000]), "rtt": draw.choice([0, 0, 0, 2, 10])}
    rig = pytest.mark.rig("with-filer", *(f"{name}={value}" for name, value in filer.items()))
    family = "files" if seed % 3 == 2 else "disk"
    return pytest.param(filer, family, hosts, marks=rig, id=str(seed))


def disk_mib(column):
    return int(Path(os.environ["DISK_STAT"]).read_text().split()[column]) / 2048


# The ninth has four clients, whose samples would wait for each other on its slow link.
SEEDS = range(1, 1 + int(os.environ.get("LOCKSTEP_FILERS", 0))) or (2, 9)
FILERS = [drawn(seed) for seed in SEEDS]


@pytest.mark.parametrize(("filer", "family", "hosts"), FILERS)
def test_the_figures_are_the_disks_or_the_links(filer, family, hosts):
    # Headers take a twentieth of a link.
    link = filer.get("link", 0) * 0.95e6 / 8 / MIB or math.inf
    truth = min(filer["disk"], link)
    # One writer of small files could fill neither the disk nor the path.
    flags = ["--size", "1m", "--threads", 8 // hosts] if family == "files" else []
    flags += ["--local", hosts]
    for test, share in (("read", 0.6), ("read", 1.15), ("write", 1.15)):
        flags += ["--check", f"{family}.{test}:at-least={share * truth:.1f}MiB/s"]
    written = disk_mib(6)
    outcome = lockstep(family, os.environ["NFS3_URL"], *flags, status=3, timeout=380)
    written = disk_mib(6) - written
    write, read = (figure["value"] / MIB / truth for figure in outcome.results[:2])
    print(f"{filer} {family}: write {write:.2f}, read {read:.2f}, {written:.0f} MiB written")
    print(outcome.stdout)
    assert [check["verdict"] for check in outcome.json["checks"]] == ["pass", "fail", "fail"]
    assert 0.9 <= read <= 1.1
    # Writers that each wait for a stable write bunch up, so the link and the disk may take turns.
    least = 1 / (1 / filer["disk"] + 1 / link) / truth if family == "files" else 1
    assert min(0.8, least) <= write <= 1.1
    assert written <= 3 * filer["memory"]
    assert outcome.results[-1]["params"]["case"] == "cache"
    assert not list(Path(os.environ["NFS_EXPORT_DIR"]).iterdir())


@pytest.mark.rig("with-filer", "disk=80", "memory=200", "link=600")
@pytest.mark.parametrize("size_mib", [32, 170])
def test_the_bounds_hold_what_the_disk_did_not_read(size_mib):
    command = ["disk", os.environ["NFS3_URL"], "--tests", "randread", "--size", f"{size_mib}m"]
    read = disk_mib(2)
    outcome = lockstep(*command, "--check", "at-least=1MiB/s", status=3)
    cached = 1 - (disk_mib(2) - read) / size_mib
    bounds = outcome.results[0]["cached_share"]
    assert bounds["low"] - 0.05 <= cached <= bounds["high"] + 0.05
    assert outcome.json["verdict"] == "unproven"
    assert "server-cached" in outcome.findings()


@pytest.mark.rig("with-filer", "disk=80", "memory=200", "link=600")
def test_the_contents_of_a_metadata_test_are_seen_in_the_cache():
    command = ["meta", os.environ["NFS3_URL"], "--tests", "open", "--size", "96k", "--files", 100]
    assert "server-cached" in lockstep(*command).findings()
