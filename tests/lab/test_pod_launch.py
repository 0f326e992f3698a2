"""--launch kubernetes, with a kubectl whose pod is a shell. tests/extended/pods has real ones."""

import signal
from pathlib import Path

import pytest

from harness import LOCKSTEP, lockstep, start, wait_until
from harness.checks import contents, wait_for_data

pytestmark = pytest.mark.rig("with-private-network")

KUBECTL = """#!/bin/sh
pod=$(dirname "$0")/pod.yaml
case $1 in
    create) cat >"$pod" ;;
    get) echo 'row|lockstep-run-0|Running|127.0.0.1' ;;
    attach) read go && exec sh ;;
    config) echo "${SERVER:-}" ;;
    port-forward) touch "$pod.forwarded"; echo "Forwarding from 127.0.0.1$4 -> 1"; exec sleep 60 ;;
    delete) mv "$pod" "$pod.deleted" ;;
esac
"""


@pytest.fixture
def pods(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> list[object]:
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    kubectl = tmp_path / "kubectl"
    kubectl.write_text(KUBECTL)
    kubectl.chmod(0o755)
    return ["--launch", "kubernetes", "--kubectl", kubectl, "--hosts", "nl-1", "--push"]


def test_a_pod_pulls_no_default_image_and_changes_no_owner(
    pods: list[object], target: Path, tmp_path: Path
) -> None:
    outcome = lockstep("disk", target, "--size", "64k", *pods)
    assert [host["name"] for host in outcome.result("disk.read")["hosts"]] == ["nl-1"]
    assert "without --claim" in outcome.stderr
    manifest = (tmp_path / "pod.yaml.deleted").read_text()
    assert "imagePullPolicy: Never" in manifest
    assert "fsGroup" not in manifest
    assert 'karpenter.sh/do-not-disrupt: "true"' in manifest
    assert not (tmp_path / "pod.yaml.forwarded").exists()


def test_a_pod_reaches_those_of_another_cluster_through_kubectl(pods, target, tmp_path):
    lockstep("disk", target, "--size", "64k", *pods, env={"SERVER": "https://other.invalid:6443"})
    assert (tmp_path / "pod.yaml.forwarded").exists()


def test_a_killed_controller_leaves_no_pod(
    pods: list[object], target: Path, tmp_path: Path
) -> None:
    job = ("disk", target, "--size", "1m", "--duration", "1m", "--rate", "1m", "--claim", "share")
    with start(LOCKSTEP, *job, *pods) as controller:
        wait_for_data(target)
        assert 'claimName: "share"' in (tmp_path / "pod.yaml").read_text()
        controller.send_signal(signal.SIGKILL)
    wait_until((tmp_path / "pod.yaml.deleted").exists, "the pod to go")
    wait_until(lambda: not contents(target), "the files to go")
