"""The page over TLS, with a fleet that is launched by ssh."""

import os

import pytest

from harness import BIN
from harness.browser import chromium
from harness.page_user import User
from harness.service import serving


@pytest.mark.time_limit(300)
@pytest.mark.rig("with-sshd")
def test_a_run_on_a_launched_fleet_and_a_host_that_goes_down(tmp_path, target, monkeypatch):
    monkeypatch.setenv("PATH", f"{BIN}:{os.environ['PATH']}")
    config = tmp_path / "config"
    config.write_text(f"Include {os.environ['SSH_CONFIG']}\n")
    config.chmod(0o600)
    fleet = ("--hosts", "nl-host", "--launch", "ssh", "--push", "--ssh-command", f"ssh -F {config}")
    with (
        serving(tmp_path / "state", *fleet, "--http", "0.0.0.0:0") as service,
        chromium() as browser,
    ):
        browser.call("Security.setIgnoreCertificateErrors", ignore=True)
        assert service.link.startswith("https://")
        user = User(browser, f"https://127.0.0.1:{service.page_port}")
        user.visits(f"/new?token={service.token}")
        user.types(target=target, size="1m")
        user.starts("launched")
        user.sees("document.querySelector('.badge.good').innerText === 'ok'")
        user.visits("/")
        user.reads("All is well")
        sound = config.read_text()
        config.write_text("Port 2223\n" + sound)
        user.reads("nl-host is down")
        config.write_text(sound)
        user.reads("The host nl-host is back")
