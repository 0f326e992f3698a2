"""Installing what the tests need leaves a machine's services as they were."""

import shutil
from pathlib import Path

import pytest

from harness import ROOT, run

# As debhelper writes it.
POSTINST = """#!/bin/sh
set -e
if deb-systemd-helper --quiet was-enabled probe.service; then
    deb-systemd-helper enable probe.service
fi
update-rc.d probe defaults
update-rc.d probe defaults-disabled
invoke-rc.d --force probe start
"""
INIT_SCRIPT = """#!/bin/sh
### BEGIN INIT INFO
# Provides: probe
# Default-Start: 2 3 4 5
# Default-Stop: 0 1 6
### END INIT INFO
touch /etc/probe-started
"""


def make_repository(folder):
    files = {
        "DEBIAN/control": "Package: probe\nVersion: 1\nArchitecture: all\nMaintainer: none\n"
        "Description: a service\n",
        "DEBIAN/postinst": POSTINST,
        "etc/init.d/probe": INIT_SCRIPT,
        "etc/systemd/system/probe.service": "[Install]\nWantedBy=multi-user.target\n",
    }
    for name, text in files.items():
        file = folder / "probe" / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        file.chmod(0o755)
    run("sh", "-c", "dpkg-deb -b probe . && dpkg-scanpackages . > Packages", cwd=folder)


@pytest.mark.rig("with-private-network")
def test_no_service_is_started_or_enabled(tmp_path):
    run("mount", "-t", "tmpfs", "layers", tmp_path)
    for top in ("etc", "var"):
        for layer in ("upper", "work"):
            (tmp_path / top / layer).mkdir(parents=True)
        layers = f"lowerdir=/{top},upperdir={tmp_path}/{top}/upper,workdir={tmp_path}/{top}/work"
        run("mount", "-t", "overlay", "-o", layers, "overlay", f"/{top}")
    make_repository(tmp_path)
    shutil.rmtree("/etc/apt/sources.list.d", ignore_errors=True)
    Path("/etc/apt/sources.list").write_text(f"deb [trusted=yes] file:{tmp_path} ./\n")
    Path("/etc/apt/apt.conf.d/probe").write_text('APT::Sandbox::User "root";\n')
    shutil.copytree(ROOT / "deploy", tmp_path / "deploy", symlinks=True)
    (tmp_path / "deploy/packages/probe.txt").write_text("probe\n")

    run(tmp_path / "deploy/install-packages", "probe")
    assert Path("/etc/init.d/probe").exists()
    assert not Path("/etc/probe-started").exists()
    assert list(Path("/etc").glob("rc?.d/S*probe")) == []
    assert list(Path("/etc/systemd/system").glob("*.wants/probe.service")) == []
    # An upgrade asks this before it enables the unit.
    upgrade = {"DPKG_MAINTSCRIPT_PACKAGE": "probe"}
    run("deb-systemd-helper", "--quiet", "was-enabled", "probe.service", env=upgrade, status=1)
