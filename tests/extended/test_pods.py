"""--launch kubernetes, against real kubelets. tests/extended/pods runs it in their rig."""

import json
import os
import signal
from pathlib import Path

import pytest

from harness import LOCKSTEP, MIB, lockstep, run, start, wait_until
from harness.checks import assert_one_line_names, contents, wait_for_data

pytestmark = pytest.mark.time_limit(600)
PODS = ("--launch", "kubernetes", "--image", "localhost/lockstep:test")
DISK = ("disk", "/target", "--size", "2m", "--claim", "share", *PODS)


@pytest.fixture(autouse=True)
def share():
    share = Path(os.environ["CLAIM_DIR"])
    yield share
    wait_until(
        lambda: not run("kubectl", "get", "pods", "-o", "name").stdout, "the pods to go", 120
    )
    assert contents(share) == []


def test_every_node_gets_a_pod_with_the_claim() -> None:
    read = lockstep(*DISK, "--verify", "--no-stonewall", timeout=300).result("disk.read")
    assert [host["name"] for host in read["hosts"]] == ["nl-1", "nl-2"]
    assert read["bytes"] == 4 * MIB


def test_pods_reach_each_other_and_a_controller_inside_reaches_them() -> None:
    job = ("net", "--tests", "bandwidth", "--duration", "1s", *PODS, "--push")
    outcome = lockstep(*job, env={"KUBERNETES_SERVICE_HOST": "127.0.0.1"}, timeout=300)
    assert outcome.result("net.bandwidth")["value"] > 0


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "killed"])
def test_patched_pods_go_however_the_run_ends(ending: int, share: Path, tmp_path: Path) -> None:
    patch = tmp_path / "patch.yaml"
    patch.write_text("spec: {securityContext: {runAsUser: 1234}}")
    flags = ("--duration", "5m", "--rate", "1m", "--node-selector", "rack=2", "--pod-patch", patch)
    with start(LOCKSTEP, *DISK, *flags) as controller:
        wait_until(
            lambda: contents(share) or controller.poll() is not None, "the run to begin", 200
        )
        wait_for_data(share)
        assert {file.stat().st_uid for file in share.iterdir()} == {1234}
        [pod] = json.loads(run("kubectl", "get", "pods", "-o", "json").stdout)["items"]
        assert pod["spec"]["nodeName"] == "nl-2"
        controller.send_signal(ending)
        controller.wait(60)


def test_a_pod_that_cannot_start_is_named() -> None:
    absent = lockstep(*DISK, "--hosts", "nl-1,nl-9", "--keep-going", status=1, timeout=300)
    assert [error["host"] for error in absent.json["errors"]] == ["nl-9"]
    assert [host["name"] for host in absent.result("disk.read")["hosts"]] == ["nl-1"]
    refused = lockstep(*DISK[:-2], "--hosts", "nl-1", status=1, timeout=300)
    assert_one_line_names(refused, "nl-1", "ErrImageNeverPull", "--image")
    assert_one_line_names(lockstep(*DISK, "--node-selector", "rack=9", status=2), "--node-selector")
