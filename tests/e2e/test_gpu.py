"""The gpu family on PoCL, with faults planted between the agent and the driver."""

import re

import pytest

from harness import MIB, ROOT, host_list, is_running, lockstep, run, wait_until
from harness.checks import assert_one_line_names, holds_in_the_median_of_three

ANY = ("--device-type", "any", "--warmup", "0")
BRIEFLY = (*ANY, "--duration", "30ms")
F32 = ("--tests", "flops", "--case", "f32")


@pytest.fixture(scope="module")
def workshop(tmp_path_factory):
    directory = tmp_path_factory.mktemp("gpu")
    source = ROOT / "tests/harness/planted_gpu.cc"
    run(
        "g++",
        "-shared",
        "-fPIC",
        source,
        "-o",
        directory / "planted.so",
        "-Wl,--no-as-needed",
        "-l:libOpenCL.so.1",
    )
    return directory


@pytest.fixture(autouse=True)
def pocl(workshop, monkeypatch):
    monkeypatch.setenv("OCL_ICD_VENDORS", "pocl.icd")
    monkeypatch.setenv("POCL_CACHE_DIR", str(workshop / "cache"))
    monkeypatch.setenv("POCL_MAX_PTHREAD_COUNT", "1")


@pytest.fixture
def planted(workshop):
    """A prefix that runs a command with those variables of planted_gpu.cc."""
    library = f"LOCKSTEP_OPENCL={workshop / 'planted.so'}"
    return lambda **faults: ["env", library, *(f"{key}={value}" for key, value in faults.items())]


def devices(result):
    return [device for host in result["hosts"] for device in host["devices"]]


def test_every_test_gives_each_device_its_figure():
    outcome = lockstep("gpu", *BRIEFLY, "--size", "3m", env={"POCL_DEVICES": "pthread pthread"})
    assert [(r["test"], r["params"].get("case"), r["unit"]) for r in outcome.results] == [
        ("gpu.flops", "f32", "FLOP/s"),
        ("gpu.flops", "f64", "FLOP/s"),
        ("gpu.intops", None, "op/s"),
        ("gpu.triad", None, "B/s"),
        ("gpu.upload", None, "B/s"),
        ("gpu.download", None, "B/s"),
        ("gpu.launch", None, "ns"),
    ]
    for result in outcome.results:
        assert [device["index"] for device in devices(result)] == [0, 1]
        assert result["value"] > 0
        assert devices(result)[0]["name"] in outcome.stdout
        if result["unit"] != "ns":
            assert result["value"] == pytest.approx(sum(d["value"] for d in devices(result)))
        if result["unit"] == "B/s":
            assert result["bytes"] == result["ops"] * 3 * MIB


def test_devices_chooses():
    env = {"POCL_DEVICES": "pthread pthread"}
    (result,) = lockstep("gpu", *BRIEFLY, "--tests", "launch", "--devices", 1, env=env).results
    assert [device["index"] for device in devices(result)] == [1]


@pytest.mark.timed
def test_a_device_of_known_speed_is_measured_truly(planted):
    work = ("--tests", "upload", "--size", "1m", "--duration", "1s")

    def check(timing):
        (result,) = lockstep("gpu", *ANY, *work, under=planted(COMMAND_MS=20)).results
        with timing:
            assert result["value"] == pytest.approx(50 * MIB, rel=0.08)

    holds_in_the_median_of_three(check)


@pytest.mark.parametrize("command", ["gpu", "survey"])
@pytest.mark.timed
def test_the_slow_device_among_four_agents_is_named(command, agents, planted):
    fleet = [agents.start(under=planted(COMMAND_MS=ms)) for ms in (40, 40, 160, 40)]
    work = {
        "gpu": (*ANY, *F32, "--duration", "600ms"),
        "survey": ("--device-type", "any", "--skip", "cpu,mem,os,net", "--duration", "1s"),
    }
    hosts = ("--hosts", host_list(fleet), "--insecure")
    outcome = lockstep(command, *work[command], *hosts)
    result = outcome.result("gpu.flops")
    (finding,) = (f for f in result["findings"] if f["code"] == "slow-host")
    assert finding["hosts"] == [fleet[2].address]
    assert f"device 0 ({devices(result)[2]['name']}" in finding["message"]


@pytest.mark.parametrize("test", ["flops", "intops", "triad", "upload", "download", "launch"])
def test_one_wrong_bit_fails_the_run(test, planted):
    size = ("--size", "12k") if test in ("triad", "upload", "download") else ()
    under = planted(PLANT="flipped-bit")
    outcome = lockstep("gpu", *BRIEFLY, "--tests", test, *size, under=under, status=1)
    assert_one_line_names(outcome, "local-1", "device 0", "wrong answer")
    assert not any("value" in result for result in outcome.results)


def test_a_kernel_that_skips_work_fails_the_run(planted):
    outcome = lockstep("gpu", *BRIEFLY, *F32, under=planted(PLANT="lazy"), status=1)
    assert_one_line_names(outcome, "wrong answer")


def test_a_hung_device_is_a_stall(planted):
    work = ("--tests", "upload", "--size", "4k", "--duration", "60s", "--stall-timeout", "2s")
    outcome = lockstep("gpu", *ANY, *work, under=planted(PLANT="hang"), status=1)
    cause, leftover = (line for line in outcome.stderr.splitlines() if line.startswith("lockstep:"))
    assert "local-1: stalled" in cause
    runner = re.search(r"lockstep-runner \(process (\d+)\)", leftover)
    assert runner
    wait_until(lambda: not is_running(int(runner[1])), "the runner's end", 15)


@pytest.mark.parametrize(
    ("flags", "env", "phrase"),
    [
        (ANY, {"LOCKSTEP_OPENCL": "libabsent.so"}, "no OpenCL library"),
        (ANY, {"OCL_ICD_VENDORS": "/nonexistent"}, "no OpenCL driver"),
        ((), {}, "--device-type any"),
        ((*ANY, "--devices", 5), {}, "no device 5"),
        ((*ANY, "--tests", "triad", "--size", "900t"), {}, "lower --size"),
    ],
)
def test_what_a_host_lacks_is_one_line(flags, env, phrase):
    assert_one_line_names(lockstep("gpu", *flags, env=env, status=2), "local-1", phrase)


def test_a_kernel_that_will_not_compile(planted):
    outcome = lockstep("gpu", *BRIEFLY, *F32, under=planted(PLANT="no-compiler"), status=1)
    assert_one_line_names(outcome, "local-1", "cannot compile")


def test_no_f64_is_a_note_unless_it_was_asked_for(planted):
    under = planted(PLANT="no-f64")
    outcome = lockstep("gpu", *BRIEFLY, "--tests", "flops", under=under)
    assert [result["params"]["case"] for result in outcome.results] == ["f32"]
    assert "f64 is left out" in outcome.stdout
    refused = lockstep("gpu", *BRIEFLY, "--case", "f64", under=under, status=2)
    assert_one_line_names(refused, "local-1", "has no f64")


@pytest.mark.root
def test_the_inventory_has_each_link(tmp_path):
    card = tmp_path / "0000:3b:00.0"
    card.mkdir()
    link = {"current_link_speed": "8.0 GT/s PCIe", "max_link_speed": "16.0 GT/s PCIe"}
    link |= {"current_link_width": "4", "max_link_width": "16"}
    for name, text in {"class": "0x030200", "vendor": "0x10de", "device": "0x20b0", **link}.items():
        (card / name).write_text(text + "\n")
    script = 'mount -t tmpfs bus /sys/bus && mkdir /sys/bus/pci && ln -s "$0" /sys/bus/pci/devices'
    under = ["unshare", "--mount", "sh", "-c", script + ' && exec "$@"', tmp_path]
    facts = lockstep("hosts", under=under).json["hosts"][0]["inventory"]
    assert {name.rpartition(".")[2]: fact for name, fact in facts.items() if "3b:00" in name} == {
        "model": "NVIDIA 0x20b0",
        "driver": "none",
        "link_speed": "8.0 GT/s",
        "max_link_speed": "16.0 GT/s",
        "link_width": "x4",
        "max_link_width": "x16",
    }
