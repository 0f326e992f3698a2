"""RDMA adapters and GPUs as their drivers show them, in a made-up /sys and planted libraries."""

import pytest

from harness import ROOT, lockstep, run

STREAM = ("net", "--protocol", "rdma", "--tests", "bandwidth", "--duration", "30ms")
# The names are those of each driver's source.
COUNTERS = {
    "mlx5": "counters/port_xmit_packets hw_counters/roce_adp_retrans",
    "bnxt_re": "hw_counters/tx_pkts hw_counters/to_retransmits",
    "irdma": "hw_counters/ip4OutPkts hw_counters/RetransSegs",
}


def write_tree(top, files):
    for name, text in files.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text(f"{text}\n")


def with_mount(source, point, **variables):
    script = f'mount --bind {source} {point} && exec "$@"'
    return [
        "unshare",
        "--mount",
        "sh",
        "-c",
        script,
        "sh",
        "env",
        *(f"{k}={v}" for k, v in variables.items()),
    ]


@pytest.fixture(scope="module")
def verbs(tmp_path_factory):
    library = tmp_path_factory.mktemp("verbs") / "planted.so"
    run(
        "g++",
        "-std=c++20",
        "-shared",
        "-fPIC",
        ROOT / "tests/harness/planted_verbs.cc",
        "-o",
        library,
    )
    return library


class Fabric:
    def __init__(self, folder, verbs):
        self.classes, self.log, self.verbs = folder / "class", folder / "log", verbs

    def add(self, device, keys=("0xffff",), counters=""):
        port = {"state": "4: ACTIVE", "link_layer": "InfiniBand", "rate": "200 Gb/sec (4X HDR)"}
        port["gids/0"] = "fe80:0000:0000:0000:0c42:a103:0016:0001"
        port |= {f"pkeys/{index}": key for index, key in enumerate(keys)}
        port |= dict.fromkeys(counters.split(), 0)
        write_tree(self.classes / "infiniband" / device / "ports/1", port)
        write_tree(self.classes / "infiniband" / device, {"device/numa_node": 0})

    def run(self, *command, status=0, **variables):
        self.log.write_text("")
        variables |= {"LOCKSTEP_IBVERBS": self.verbs, "VERBS_LOG": self.log}
        return lockstep(
            *command, status=status, under=with_mount(self.classes, "/sys/class", **variables)
        )

    def asked(self):
        return set(self.log.read_text().split())


@pytest.fixture
def fabric(tmp_path, verbs):
    return Fabric(tmp_path, verbs)


def test_only_streams_have_relaxed_ordering(fabric):
    fabric.add("mlx5_0")
    (result,) = fabric.run(*STREAM).results
    assert {"relaxed=1", "global=0", "pkey_index=0"} <= fabric.asked()
    assert "relaxed=0" not in fabric.asked()
    assert result["method"]["placement"] == "on the adapter's NUMA node"
    assert any("no count of retries" in note for note in result["notes"])
    # No data moves, so the echo never sees its byte.
    fabric.run(
        *STREAM[:3], "--tests", "rtt", "--pattern", "fanout", "--duration", "500ms", status=1
    )
    assert "relaxed=1" not in fabric.asked()
    assert "relaxed=0" in fabric.asked()


def test_a_message_that_the_adapter_cannot_inline_is_sent_all_the_same(fabric):
    fabric.add("mlx5_0")
    assert [r["value"] > 0 for r in fabric.run(*STREAM, "--block", "32,64").results] == [True, True]


def test_the_partition_the_route_and_the_class_are_the_fabrics(fabric):
    fabric.add("mlx5_0", keys=("0x7fff", "0x0000", "0x8002", "0x8005"))
    fabric.run(*STREAM, NEEDS_GRH=1)
    assert {"pkey_index=2", "global=1"} <= fabric.asked()
    fabric.run(*STREAM, "--pkey", "0x8005", "--service-level", 3, "--traffic-class", 106)
    assert {"pkey_index=3", "service_level=3", "traffic_class=106", "global=1"} <= fabric.asked()
    assert (
        "cannot talk in partition 0x7fff" in fabric.run(*STREAM, "--pkey", "ffff", status=1).stderr
    )
    assert "write it as 0x8001" in fabric.run(*STREAM, "--pkey", "x", status=2).stderr


def test_a_port_that_leads_nowhere_is_a_note_unless_it_was_named(fabric):
    fabric.add("mlx5_0")
    fabric.add("mlx5_9")
    outcome = fabric.run(*STREAM)
    assert len(outcome.results) == 1
    assert "No two hosts are connected by mlx5_9" in outcome.stdout
    fabric.run(*STREAM, "--rdma-device", "mlx5_0,mlx5_9", status=1)


@pytest.mark.parametrize("driver", COUNTERS)
def test_each_drivers_counters_are_read(fabric, driver):
    fabric.add("mlx5_0", counters=COUNTERS[driver])
    (result,) = fabric.run(*STREAM).results
    assert {"rdma_retries", "rdma_sent_packets"} <= set(result["evidence"])


def add_pci_device(top, path, vendor, kind, lanes):
    link = {"current_link_width": lanes, "max_link_width": lanes}
    write_tree(top / "tree" / path, {"vendor": vendor, "device": "0x1", "class": kind, **link})
    (top / "devices").mkdir(exist_ok=True)
    (top / "devices" / path.rpartition("/")[2]).symlink_to(top / "tree" / path)


def test_an_intel_cards_link_is_that_of_its_outer_bridge(tmp_path):
    path = "pci0000:00"
    for address, lanes in (("00:01.0", 8), ("01:00.0", 16), ("02:01.0", 1), ("03:00.0", 1)):
        path += f"/0000:{address}"
        add_pci_device(
            tmp_path, path, "0x8086", "0x030000" if "03:" in address else "0x060400", lanes
        )
    outcome = lockstep(
        "cpu",
        "--tests",
        "flops",
        "--duration",
        "10ms",
        under=with_mount(tmp_path / "devices", "/sys/bus/pci/devices"),
    )
    assert outcome.json["hosts"][0]["inventory"]["gpu.0000:03:00.0.link_width"] == "x16"


@pytest.mark.parametrize(
    ("domains", "address"), [(["0002"], "0002:02:00.0"), (["0000", "0001"], None)]
)
def test_an_amd_card_has_its_boards_name_and_no_guessed_address(tmp_path, domains, address):
    library = tmp_path / "planted.so"
    run(
        "g++",
        "-shared",
        "-fPIC",
        ROOT / "tests/harness/planted_gpu.cc",
        "-o",
        library,
        "-Wl,--no-as-needed",
        "-l:libOpenCL.so.1",
    )
    for domain in domains:
        add_pci_device(tmp_path, f"pci{domain}:00/{domain}:02:00.0", "0x1002", "0x120000", 16)
    variables = {
        "LOCKSTEP_OPENCL": library,
        "PLANT": "rocm",
        "OCL_ICD_VENDORS": "pocl.icd",
        "POCL_CACHE_DIR": tmp_path,
    }
    triad = ("gpu", "--tests", "triad", "--size", "3m", "--duration", "20ms", "--warmup", "0")
    outcome = lockstep(
        *triad, under=with_mount(tmp_path / "devices", "/sys/bus/pci/devices", **variables)
    )
    (device,) = outcome.results[0]["hosts"][0]["devices"]
    assert device["name"].startswith("Radeon RX 5700 (gfx1010, ")
    assert (device.get("bus_address") or None) == address
    # The driver states a cache of 16 KiB.
    assert "cached" in outcome.findings()


def test_paced_io_uring_works_as_on_a_kernel_before_5_11(tmp_path, target):
    (tmp_path / "old.c").write_text("""
        #include <dlfcn.h>
        #include <liburing.h>
        int io_uring_queue_init(unsigned entries, struct io_uring* ring, unsigned flags) {
          __typeof__(io_uring_queue_init)* real = dlsym(RTLD_NEXT, "io_uring_queue_init");
          const int result = real(entries, ring, 0);
          ring->features &= ~IORING_FEAT_EXT_ARG;
          return result;
        }""")
    run("cc", "-D_GNU_SOURCE", "-shared", "-fPIC", tmp_path / "old.c", "-o", tmp_path / "old.so")
    load = ("--engine", "uring", "--depth", 8, "--direct", "--block", "4k", "--rate", "20000iops")
    command = ("disk", target, "--tests", "randread", "--size", "4m", "--duration", "500ms", *load)
    assert lockstep(*command, env={"LD_PRELOAD": str(tmp_path / "old.so")}).results[0]["ops"] > 100
