"""What is installed beside the programs: the unit, the manual pages, completion and the .deb."""

from pathlib import Path

import pytest

from harness import BIN, ROOT, run


@pytest.fixture(scope="module")
def prefix(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """The /usr of the unpacked Debian package."""
    work = tmp_path_factory.mktemp("package")
    run("cpack", "--config", BIN.parent / "CPackConfig.cmake", "-B", work, timeout=110)
    package = next(work.glob("lockstep_*.deb"))
    run("dpkg-deb", "--extract", package, work / "root")
    run("dpkg-deb", "--control", package, work / "scripts")
    return work / "root/usr"


def test_the_packaged_programs_run_away_from_the_checkout(prefix: Path, target: Path) -> None:
    command = [prefix / "bin/lockstep", "disk", ".", "--local", 2, "--size", "1m"]
    assert "read" in run(*command, cwd=target).stdout


def test_the_package_takes_the_name_iozone_only_where_it_is_free(prefix: Path) -> None:
    def dpkg_runs(script: str, action: str) -> None:
        run(prefix.parents[1] / "scripts" / script, action, env={"DPKG_ROOT": prefix.parent})

    link = prefix / "bin/iozone"
    assert not link.exists()
    dpkg_runs("postinst", "configure")
    assert "Lockstep" in run(link, "-v").stdout
    dpkg_runs("prerm", "remove")
    assert not link.is_symlink()
    link.write_text("another package's")
    dpkg_runs("postinst", "configure")
    dpkg_runs("prerm", "remove")
    assert link.read_text() == "another package's"


def test_systemd_accepts_the_unit(prefix: Path, tmp_path: Path) -> None:
    unit = tmp_path / "lockstep-agent.service"
    text = (prefix / "lib/systemd/system" / unit.name).read_text()
    unit.write_text(text.replace("ExecStart=", f"ExecStart={prefix}/bin/"))
    assert unit.name not in run("systemd-analyze", "verify", "--man=no", unit).stderr
    run("systemd-analyze", "security", "--offline=true", "--threshold=25", unit)


@pytest.mark.parametrize(
    ("page", "option"), [("lockstep", "--block"), ("lockstep-agent", "--allow")]
)
def test_the_manual_pages_hold_the_options(prefix: Path, page: str, option: str) -> None:
    file = prefix / f"share/man/man1/{page}.1.gz"
    shown = run("man", "--warnings", "--local-file", file, env={"LC_ALL": "C", "MANWIDTH": 120})
    assert option in shown.stdout
    assert "troff" not in shown.stderr


@pytest.mark.parametrize(
    ("line", "completion"),
    [
        ("lockstep di", "disk"),
        ("lockstep disk --lau", "--launch"),
        ("lockstep-agent --lis", "--listen"),
    ],
)
def test_bash_completes_commands_and_options(prefix: Path, line: str, completion: str) -> None:
    script = """source "$0/share/bash-completion/completions/$1"
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        _lockstep "$0/bin/$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
        echo "${COMPREPLY[@]}" """
    assert run("bash", "-c", script, prefix, *line.split()).stdout.split() == [completion]


def test_no_manifest_has_the_kubelet_change_the_shares_files() -> None:
    # A claim that a manifest makes for itself, as the service's does, holds none of the user's.
    folder = ROOT / "deploy/kubernetes"
    manifests = [file for file in folder.glob("*.yaml") if "claimName" in file.read_text()]
    assert manifests
    assert [file.name for file in manifests if "fsGroup" in file.read_text()] == []


@pytest.mark.parametrize("unit", ["agent", "server"])
def test_the_units_need_nothing_that_systemd_239_lacks(unit: str) -> None:
    """It passes over a protection that it does not know, but would not start with any of these."""
    lines = (ROOT / f"deploy/systemd/lockstep-{unit}.service").read_text().splitlines()
    text = "\n".join(line for line in lines if not line.startswith("#"))
    for newer in ("LoadCredential=", "%d", "Type=exec", "ProtectClock="):
        assert newer not in text
