"""Fixtures and markers for every end-to-end and lab test."""

import os
import signal
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import pytest

pytest.register_assert_rewrite("harness")

from harness import Agents, Keys, lockstep  # noqa: E402
from harness.leftovers import LeftoverWatch  # noqa: E402
from harness.rigs import INSIDE_RIG, RigServer, RigTest, close_shared_rig  # noqa: E402

DEFAULT_TIME_LIMIT_S = 120


def pytest_configure(config: pytest.Config) -> None:
    if INSIDE_RIG in os.environ:
        config.pluginmanager.register(RigServer())
    elif not hasattr(config, "workerinput"):
        config.pluginmanager.register(LeftoverWatch())


@pytest.hookimpl(tryfirst=True)
def pytest_sessionfinish(session: pytest.Session) -> None:
    close_shared_rig(session.config)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    # Modules run side by side, and end together if the longest begin first.
    long_modules = {item.path for item in items if item.get_closest_marker("long")}
    items.sort(key=lambda item: item.path not in long_modules)
    if INSIDE_RIG not in os.environ:
        items[:] = [RigTest.replacing(i) if i.get_closest_marker("rig") else i for i in items]


def pytest_runtest_setup(item: pytest.Item) -> None:
    needs_root = item.path.parent.name == "lab" or any(
        item.get_closest_marker(name) for name in ("root", "rig")
    )
    if needs_root and os.geteuid() != 0:
        if os.environ.get("CI"):
            pytest.fail("this test needs root, and CI must run every test")
        pytest.skip("needs root: run 'sudo tests/run'")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, Any, None]:
    """Fails a test that hangs, instead of hanging with it."""
    marker = item.get_closest_marker("time_limit")
    seconds = marker.args[0] if marker else DEFAULT_TIME_LIMIT_S
    signal.signal(signal.SIGALRM, lambda *_: pytest.fail(f"still running after {seconds} s"))
    signal.alarm(seconds)
    outcome = yield
    signal.alarm(0)
    # Where Debian's packages could not be installed, a test does not fail for want of a program.
    error = outcome.excinfo[1] if outcome.excinfo else None
    if os.environ.get("LOCKSTEP_SKIP_MISSING") and isinstance(error, FileNotFoundError):
        program = str(error.filename)
        if error.filename and "/" not in program:
            pytest.skip(f"needs {program}")


@pytest.fixture(autouse=True)
def private_state(
    tmp_path_factory: pytest.TempPathFactory, monkeypatch: pytest.MonkeyPatch
) -> None:
    """Keeps saved runs out of the user's own history."""
    for name in ("XDG_STATE_HOME", "XDG_DATA_HOME"):
        monkeypatch.setenv(name, str(tmp_path_factory.mktemp("state")))


@pytest.fixture
def target(tmp_path: Path) -> Path:
    """An empty directory to benchmark."""
    directory = tmp_path / "target"
    directory.mkdir()
    return directory


@pytest.fixture
def agents(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Agents]:
    """Starts agents that are stopped when the test ends."""
    started = Agents(tmp_path_factory.mktemp("agents"))
    yield started
    started.close()


@pytest.fixture(scope="session")
def keys(tmp_path_factory: pytest.TempPathFactory) -> Keys:
    directory = tmp_path_factory.mktemp("keys")
    lockstep("keygen", directory, save=False)
    return Keys(directory / "controller.pem", directory / "agent.pem")
