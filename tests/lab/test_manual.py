"""Every Lockstep command in the README and the manual runs, with smaller sizes and fewer hosts."""

import os
import shutil
from contextlib import ExitStack
from pathlib import Path

import pytest

from harness import AGENT, BIN, MIB, lockstep, run, start
from harness.manual import PAGES, commands_in, furnish
from harness.objects import KEYS, object_store

pytestmark = [pytest.mark.time_limit(400), pytest.mark.long]

NODES = "node[01-02]"
RUNNING_AGENTS = ("node01", "node02", "a", "b", "server")
SMALLER = {"--size": "4m", "--total-size": "8m", "--duration": "30ms", "--files": "20"}
SMALLER |= {"-g": "128k", "-s": "2m"}
# Beside other tests, no disk keeps a tight limit.
SMALLER |= {"--latency-limit": "p99:10s", "--check": "at-least=1KiB/s"}
# What each command gets unless it says so itself.
SMALL_DEFAULTS = {
    "disk": {"--size": "4m"},
    "files": {"--files": "20"},
    "meta": {"--files": "20"},
    "survey": {"--size": "4m", "--duration": "30ms", "--margin": "99"},
    "gpu": {"--duration": "30ms", "--warmup": "0", "--device-type": "any", "--tests": "launch"},
    "integrity": {"--size": "256k", "--duration": "200ms"},
    "filer": {"--duration": "100ms", "--only": "one-client"},
    "-a": {"-g": "128k"},
    "-azcR": {"-g": "64k"},
    **{family: {"--duration": "30ms"} for family in ("net", "mem", "cpu", "os")},
}


def shrunk(words: list[str]) -> list[str]:
    smaller = [SMALLER.get(flag, word) for flag, word in zip(["", *words], words, strict=False)]
    given = [word.replace("--total-", "--") for word in words]
    kind = words[2] if words[1:3] == ["profile", "filer"] else words[1]
    defaults = {} if "--existing" in words else SMALL_DEFAULTS.get(kind, {})
    for flag, value in defaults.items():
        smaller += [] if flag in given else [flag, value]
    if kind == "filer" and "--quick" not in words:
        smaller.append("--quick")
    # The manual's machine has more CPUs than this one may.
    if "--cpus" in words:
        smaller[words.index("--cpus") + 1] = str(min(os.sched_getaffinity(0)))
    return [word.replace("node[01-16]", NODES) for word in smaller]


def rig_for(words: list[str]) -> str:
    if "kubernetes" in words:
        return "kubernetes, which tests/extended/pods has"
    if "rdma" in words:
        return "soft-RoCE, which tests/extended/networks has"
    if words[1] in ("serve", "token", "revoke") or "--server" in words or "--user" in words:
        return "service"
    if any("s3://" in word for word in words):
        return "s3"
    if "slurm" in words:
        return "slurm"
    return "nfs" if words[0] == "lockstep" and any("nfs://" in word for word in words) else "ssh"


def commands_for(rig: str) -> list[list[str]]:
    commands = [words for page in PAGES for words in commands_in(page.read_text())]
    distinct = map(list, dict.fromkeys(map(tuple, commands)))
    chosen = [shrunk(words) for words in distinct if rig_for(words) == rig]
    assert chosen
    return chosen


def stand_in(path: str, text: str, directory: Path) -> None:
    """Replaces a system file, in the rig's own mount namespace."""
    own = directory / f"own-{Path(path).name}"
    own.write_text(text)
    run("mount", "--bind", own, path)


@pytest.fixture
def site(tmp_path, keys, monkeypatch):
    """The working directory, on a machine that has the manual's paths."""
    for name in ("data", "nfs", "scratch", "shared", "filer", "other", "export", "images"):
        (tmp_path / "mnt" / name).mkdir(parents=True)
    (tmp_path / "mnt" / "images" / "cat.jpg").write_bytes(os.urandom(MIB))
    run("mount", "--bind", tmp_path / "mnt", "/mnt")
    furnish(tmp_path, keys, NODES)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{BIN}:{os.environ['PATH']}")
    return tmp_path


@pytest.fixture
def fleet(site, agents, keys):
    """The manual's hosts, each with an ssh login and a running agent."""
    addresses = {name: f"127.0.1.{number}" for number, name in enumerate(RUNNING_AGENTS, 1)}
    lines = [f"{address} {name}\n" for name, address in addresses.items()]
    stand_in("/etc/hosts", "".join(["127.0.0.1 localhost\n", *lines]), site)
    config = Path(os.environ["SSH_CONFIG"]).read_text().replace("Host nl-host", "Host node*")
    stand_in("/etc/ssh/ssh_config", config, site)
    for address in addresses.values():
        agents.start(allow="/mnt", key=keys.agent, listen=f"{address}:7440")


@pytest.mark.rig("with-sshd")
def test_the_commands_that_start_an_agent(site):
    commands = [words for words in commands_for("ssh") if words[0] == AGENT.name]
    assert commands
    for words in commands:
        with start(*words) as agent:
            assert b"listening" in agent.stderr.readline(), words


@pytest.mark.rig("with-sshd")
def test_commands_here_over_ssh_and_on_running_agents(site, fleet):
    (site / "export").mkdir()
    stand_in("/etc/fstab", f"{site}/export /mnt/nfs none bind 0 0\n", site)
    run("mount", "/mnt/nfs")
    (site / "inserts.sql").write_text("create table t(a);" + "insert into t values(1);" * 10)
    (site / "device").write_bytes(os.urandom(4 * MIB))
    (site / "iozone-clients").write_text(f"node01 /mnt/data {BIN}/iozone\n" * 4)
    lockstep("disk", site, "--size", "64k", "--json", "old.json")
    shutil.copy("old.json", "new.json")
    plan = site / "filer.toml"
    small_plan = plan.read_text().replace("node[01-16]", NODES).replace('"8g"', '"4m"')
    plan.write_text(small_plan.replace("1GiB/s", "1KiB/s").replace("80%", "2%"))

    for words in commands_for("ssh"):
        stand_ins = {"/dev/nvme0n1": "device", "/mnt/export": "/mnt/nfs"}
        if words[0] == "iozone":
            stand_ins["clients"] = "iozone-clients"
        if words[1] == "record":
            Path("/mnt/data/db").unlink(missing_ok=True)
        if words[1] == "keygen":
            stand_ins["keys"] = f"keys-{len(list(site.iterdir()))}"
        if words[0] != AGENT.name:
            run(*(stand_ins.get(word, word) for word in words), timeout=120)


@pytest.mark.rig("with-private-network")
def test_commands_of_a_service(site):
    plan = site / "filer.toml"
    plan.write_text('[[test]]\nfamily = "disk"\ntarget = "/mnt/filer"\n')
    with ExitStack() as serving:
        for words in commands_for("service"):
            if words[1] != "serve":
                run(*words)
                continue
            # Only the first stays, for the commands that follow.
            with ExitStack() as other:
                is_first = "--hostfile" not in words
                own = (
                    []
                    if is_first
                    else ["--listen", "[::]:0", "--http", "0.0.0.0:0", "--state", "s"]
                )
                service = (serving if is_first else other).enter_context(start(*words, *own))
                assert b"listening" in service.stdout.readline(), words


@pytest.mark.rig("with-slurm")
def test_commands_in_an_allocation(site):
    for words in commands_for("slurm"):
        run("salloc", "--nodes=2", *words, timeout=120)


@pytest.mark.rig("with-nfs-server")
def test_commands_on_an_nfs_server(site):
    for words in commands_for("nfs"):
        run(*(word.replace("nfs://server/export", os.environ["NFS3_URL"]) for word in words))


@pytest.mark.rig("with-private-network")
def test_commands_on_an_object_store(site):
    with object_store("minio", site / "minio") as store:
        store.client.create_bucket(Bucket="bench")
        store.client.put_object(Bucket="bench", Key="images/cat.jpg", Body=b"cat")
        for words in commands_for("s3"):
            run(
                *(word.replace("https://s3.example.com", store.endpoint) for word in words),
                env=KEYS,
            )
