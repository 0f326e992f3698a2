"""Over S3, the figures are those of a link or a disk whose speed is known."""

import os
from pathlib import Path

import pytest

from harness import MIB
from harness.checks import holds_in_the_median_of_three
from harness.network import MBIT, PAYLOAD_SHARE, on, sh
from harness.objects import object_store


@pytest.mark.timed
@pytest.mark.rig("with-capped-link", "400mbit")
def test_behind_a_capped_link(tmp_path):
    sh("ip link add outer type veth peer name inner netns nl-sw")
    sh("ip -n nl-sw link set inner master nl-br up")
    sh("ip address add 10.77.0.9/24 dev outer; ip link set outer up")
    truth = 400 * MBIT * PAYLOAD_SHARE
    flags = ("--size", "200m", "--block", "5m", "--cache", "server")
    with object_store("minio", tmp_path, host="10.77.0.2", under=on(2)) as store:

        def check(timing):
            outcome = store.lockstep("disk", "s3://ready", *flags, under=on(1))
            rates = [result["value"] for result in outcome.results]
            with timing:
                assert rates == pytest.approx([truth, truth], rel=0.03), outcome.stdout

        holds_in_the_median_of_three(check)


@pytest.mark.filer
@pytest.mark.extended
@pytest.mark.time_limit(400)
@pytest.mark.rig("with-filer", "disk=60", "seek=0", "memory=500")
def test_the_default_read_is_the_disks():
    in_its_memory = ["sh", "-ec", 'echo $$ > "$FILER_GROUP/cgroup.procs"; exec "$@"', "sh"]
    with object_store("minio", Path(os.environ["NFS_EXPORT_DIR"]), under=in_its_memory) as store:
        outcome = store.lockstep("disk", "s3://ready", timeout=380)
    print(outcome.stdout)
    write, read = (result["value"] / (60 * MIB) for result in outcome.results[:2])
    assert 0.9 <= read <= 1.1 and 0.8 <= write <= 1.1, outcome.stdout
