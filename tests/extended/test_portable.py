"""deploy/portable's packages, on bare systems. tests/extended/portable runs this."""

import os
import re
import shlex
from pathlib import Path

import pytest

from harness import BIN, MIB, ROOT, lockstep, run
from harness.checks import contents

PACKAGES = Path(os.environ.get("LOCKSTEP_PACKAGES", ROOT / "build/packages"))
GLIBC = re.compile(r"ld-linux.*|lib(c|m|dl|pthread|rt|util|resolv)\.so\.\d")
# What binfmt_misc needs to know a 64-bit Arm program.
ARM = r":arm:M:18:\xb7\x00::/usr/bin/qemu-aarch64-static:F"


def package(pattern: str) -> Path:
    [found] = PACKAGES.glob(pattern)
    return found


@pytest.mark.parametrize("folder", [".", "aarch64"])
def test_nothing_is_asked_of_the_system_but_glibc_2_17(folder: str) -> None:
    files = [file for file in (BIN.parent / "lib/lockstep" / folder).iterdir() if file.is_file()]
    assert any(file.name.startswith("libnfs.so") for file in files), "the LGPL wants it replaceable"
    for file in files:
        facts = run("readelf", "--dynamic", "--version-info", "--wide", file).stdout
        assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", facts)), default=0) <= 17, file
        for needed in re.findall(r"\(NEEDED\).*\[(.*)\]", facts):
            assert GLIBC.fullmatch(needed) or file.with_name(needed).exists(), (file, needed)
        for path in re.findall(r"\(R(?:UN)?PATH\).*\[(.*)\]", facts):
            assert set(path.split(":")) <= {"$ORIGIN", "$ORIGIN/", "$ORIGIN/."}, file
    licences = BIN.parent / "share/doc/lockstep/licences/libnfs"
    assert any("LESSER" in text.read_text().upper() for text in licences.iterdir())


def host_of(architecture: str, root: Path) -> list[object]:
    """The flags that make ssh land in a root with only the old glibc."""
    run(ROOT / "tests/lab/old-root", architecture, root)
    enter = f"""for d in proc sys dev; do mount --rbind /$d {root}/$d; done
        mount -t binfmt_misc arm /proc/sys/fs/binfmt_misc
        printf %s '{ARM}' >/proc/sys/fs/binfmt_misc/register
        exec chroot {root} /bin/sh -l"""
    (root / "enter").write_text(enter)
    configuration = Path(os.environ["SSH_CONFIG"])
    key = configuration.with_name("user.pub")
    key.write_text(f'command="unshare -rm sh -e {root}/enter" {key.read_text()}')
    configuration.write_text(configuration.read_text().replace("Host nl-host", "Host nl-*"))
    ssh = f"ssh -F {shlex.quote(str(configuration))}"
    return ["--launch", "ssh", "--push", "--ssh-command", ssh, "--hosts", "nl-a,nl-b"]


@pytest.mark.rig("with-sshd")
@pytest.mark.time_limit(900)
@pytest.mark.parametrize("architecture", ["x86_64", "aarch64"])
def test_a_pushed_agent_runs_on_the_old_glibc(architecture: str, tmp_path: Path) -> None:
    hosts = [*host_of(architecture, tmp_path), "--silence-timeout", "3m"]
    job = ("--size", "4m", "--verify", "--no-stonewall")
    disk = lockstep("disk", "/target", *job, *hosts, timeout=400)
    assert disk.result("disk.read")["bytes"] == 8 * MIB
    assert all(architecture in host["inventory"].values() for host in disk.json["hosts"])
    net = lockstep("net", "--tests", "bandwidth", "--duration", "1s", *hosts, timeout=400)
    assert net.result("net.bandwidth")["value"] > 0
    assert contents(tmp_path / "tmp") == contents(tmp_path / "target") == []


@pytest.mark.parametrize("kind", ["tarball", "deb", "rpm"])
def test_the_main_job_runs_from_each_package(kind: str, tmp_path: Path, target: Path) -> None:
    prefix = tmp_path / "usr"
    if kind == "tarball":
        prefix = BIN.parent
    elif kind == "deb":
        assert "libc6 (>= 2.17)" in run("dpkg-deb", "--field", package("*_amd64.deb")).stdout
        run("dpkg-deb", "--extract", package("*_amd64.deb"), tmp_path)
    else:
        install = ("--install", "--nodeps", "--noscripts", "--root", tmp_path)
        run("rpm", *install, package("*.x86_64.rpm"))
    outcome = run(prefix / "bin/lockstep", "disk", ".", "--local", 2, "--size", "1m", cwd=target)
    assert "disk.read" in outcome.stdout


def test_the_rpm_asks_only_for_glibc_and_owns_only_its_own() -> None:
    def query(option: str) -> list[str]:
        return run("rpm", "--query", option, "--package", package("*.x86_64.rpm")).stdout.split(
            "\n"
        )

    asked = {line for line in query("--requires") if line and not line.startswith("rpmlib(")}
    assert asked == {"/bin/sh", "glibc >= 2.17"}
    assert all(line.startswith("lockstep") for line in query("--provides") if line)
    files = list(filter(None, query("--list")))
    assert all("lockstep" in file for file in files)
    assert {"/usr/bin/lockstep", "/usr/lib/systemd/system/lockstep-agent.service"} <= set(files)
