"""Each planted cause is named by --why, and no ordinary run names another."""

import json
import os
import shlex

import pytest

from harness import MIB, lockstep
from harness.network import Cluster, cap, sh

pytestmark = [pytest.mark.filer, pytest.mark.time_limit(300)]
READ = ("--tests", "read")


def named(command, cause, ordinary=None, run_it=lockstep):
    """The limit from --why. With `ordinary`, a run without it is expected to say that."""
    assert run_it(*command).results[0]["limit"]["code"] == (ordinary or cause)
    outcome = run_it(*command, "--why")
    limit = outcome.results[0]["limit"]
    assert limit["code"] == cause, json.dumps(limit)
    assert len(limit["trials"]) > 1
    assert limit["text"] in outcome.stdout
    return limit


def observer(agents):
    inside = ("ip", "netns", "exec", "filer")
    export = os.environ["NFS_EXPORT_DIR"]
    agent = agents.start(listen="10.79.0.2:7440", allow=export, under=inside)
    return ("--observe", agent.address, "--insecure")


@pytest.mark.rig("with-model-disk", "60", "0.3")
def test_a_slow_local_disk():
    assert "best" not in named(("disk", os.environ["SLOW_DIR"], *READ, "--size", "48m"), "device")


@pytest.mark.extended
@pytest.mark.rig("with-slow-disk", "40")
def test_an_io_quota():
    limit = named(("disk", os.environ["SLOW_DIR"], *READ, "--size", "64m"), "io-quota")
    assert "40 MiB/s" in limit["text"]


@pytest.mark.rig("with-filer", "disk=150", "link=200")
def test_a_capped_client_link():
    command = ("disk", os.environ["NFS3_URL"], *READ, "--size", "24m")
    assert "client's link of 200 Mbit/s" in named(command, "network")["text"]


@pytest.mark.rig("with-filer", "disk=150", "link=200")
@pytest.mark.parametrize("observed", [pytest.param(True, marks=pytest.mark.extended), False])
def test_a_capped_server_link(agents, observed):
    sh("tc qdisc del dev nl-eth root")
    flags = observer(agents) if observed else ()
    command = ("disk", os.environ["NFS3_URL"], *READ, "--size", "24m", *flags)
    assert "best" not in named(command, "network", None if observed else "unknown")


@pytest.mark.rig("with-filer", "disk=80", "memory=160")
@pytest.mark.parametrize("observed", [True, pytest.param(False, marks=pytest.mark.extended)])
def test_a_slow_server_disk(agents, observed):
    more = (*observer(agents), "--size", "128m") if observed else ()
    assert "best" not in named(("disk", os.environ["NFS3_URL"], *READ, *more), "server-disk")


@pytest.mark.extended
@pytest.mark.rig("with-filer", "disk=150", "rtt=20", "link=160")
def test_one_request_on_a_long_path_and_its_best_command():
    command = ("disk", os.environ["NFS3_URL"], *READ, "--block", "64k", "--size", "4m")
    command += ("--duration", "3s")
    limit = named(command, "concurrency")
    assert "1 request of 64 KiB in flight over a 2" in limit["text"]
    best = lockstep(*command, *shlex.split(limit["best"]["options"])).results[0]
    assert best["value"] >= 0.8 * 0.95 * 160e6 / 8


@pytest.mark.extended
@pytest.mark.rig("with-filer", "rtt=20", "link=160")
def test_a_small_tcp_buffer(agents):
    here = agents.start(listen="10.79.0.1:7440")
    there = agents.start(listen="10.79.0.2:7440", under=("ip", "netns", "exec", "filer"))
    command = ("net", "--hosts", f"{here.address},{there.address}", "--insecure")
    command += (
        "--tests",
        "bandwidth",
        "--pattern",
        "fanout",
        "--buffer",
        "32k",
        "--duration",
        "2s",
    )
    limit = named(command, "window")
    assert limit["best"]["options"].startswith("--buffer auto")
    assert limit["best"]["value"] >= 0.8 * 0.95 * 160e6 / 8


@pytest.mark.rig("with-filer", "rtt=40")
def test_a_round_that_is_shorter_than_the_path_is_no_blocked_path(agents):
    here = agents.start(listen="10.79.0.1:7440")
    there = agents.start(listen="10.79.0.2:7440", under=("ip", "netns", "exec", "filer"))
    hosts = ("--hosts", f"{here.address},{there.address}", "--insecure")
    paced = ("--tests", "bandwidth", "--protocol", "udp", "--rate", "1m", "--duration", "5ms")
    # Whether a datagram falls within so short a round is a matter of chance, so there are several.
    for _ in range(4):
        outcome = lockstep("net", *hosts, *paced)
        assert [pair["value"] > 0 for pair in outcome.results[0]["pairs"]] == [True, True]
        assert "path-failed" not in outcome.findings()


@pytest.mark.rig("with-capped-link", "200mbit")
def test_a_link_that_neither_host_can_see(agents):
    cap("nl-sw", "nl-p3", "100mbit")
    command = ("--tests", "bandwidth", "--pattern", "fanout", "--duration", "1s")
    assert "best" not in named(command, "network", run_it=Cluster(agents, 2, 3).net)


@pytest.mark.rig("with-capped-link", "100mbit")
def test_one_slow_link_is_not_given_as_the_limit_of_a_whole_mesh(agents):
    outcome = Cluster(agents, 1, 2, 3).net("--tests", "bandwidth", "--duration", "1s")
    limit = outcome.results[0]["limit"]
    (slow,) = [one for one in (limit, *limit["others"]) if "100 Mbit/s" in one["text"]]
    assert slow["hosts"] == ["10.77.0.1:7440"]


@pytest.mark.extended
@pytest.mark.rig("with-filer", "disk=80", "memory=160")
def test_the_filer_profile_says_it_all(tmp_path):
    report = tmp_path / "report.html"
    command = (
        "profile",
        "filer",
        os.environ["NFS3_URL"],
        "--quick",
        "--local",
        2,
        "--html",
        report,
    )
    outcome = lockstep(*command, "--check", "disk.read:at-least=60MiB/s", timeout=280)
    for figure in outcome.results[:2]:
        assert figure["value"] == pytest.approx(80 * MIB, rel=0.1)
    for words in ("limited by the server's disks", "Its cache holds", "The slowest is", "agree"):
        assert words in outcome.json["answer"]
    assert 'class="path"' in report.read_text()
