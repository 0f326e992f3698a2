"""The page loses nothing that was typed, and shows the service as it is."""

import json
import re
import signal

import pytest

from harness import host_list, lockstep, wait_until
from harness.browser import chromium
from harness.made_up_results import grid_result, saved, wide_result
from harness.page_user import User, every
from harness.service import serving
from harness.service_trials import noisy, plant_history

pytestmark = pytest.mark.time_limit(400)
LONG = ("cpu", "--tests", "flops", "--threads", 1, "--duration", "1h")


def kind(number):
    return f"label:nth-child({number}) [name=kind]"


def test_typed_work_outlasts_everything(tmp_path, target):
    with serving(tmp_path / "state") as service, chromium() as browser:
        user = User(browser, service.origin)
        browser.open(service.link)
        user.visits("/new")
        user.types(
            target=target / "absent", size="64k", block="4k", labels="filer=a firmware=9.1 beta"
        )
        for number in (3, 1):
            user.presses(kind(number), " ")
        user.visits("/fleet")
        user.visits("/new")
        user.finds(target="absent", size="64k")

        token = lockstep("token", "admin", "--state", service.state, save=False).stdout.strip()
        user.presses("#dry-run")
        user.reads("That token is unknown, or was revoked")
        user.types(token=token)
        user.presses("button")
        user.finds(size="64k")
        user.presses("#dry-run")
        for fact in (str(target), "local-1, local-2", "filer=a, firmware=9.1 beta"):
            user.sees(f"document.querySelector('.facts').innerText.includes({json.dumps(fact)})")
        user.looks("dry-run")
        place = user.points_at("#start")
        for count in (1, 2):
            user.clicks(place, count)
        user.reads("This run has no figures")
        assert service.http("/api/runs", token=token).json["total"] == 1
        browser.evaluate("history.back()")
        user.finds(size="64k")
        user.visits("/runs/last")
        user.presses("#edit")
        user.finds(plan_text='size = "64k"', labels="filer=a, firmware=9.1 beta")

        browser.call("Network.clearBrowserCookies")
        user.visits("/runs?search=absent&label=filer%3Da")
        user.types(token=token)
        user.presses("button")
        user.reads("1 to 1 of 1 run")
        assert browser.evaluate("location.search") == "?label=filer=a&search=absent"


def test_a_refused_plan_gives_its_line(tmp_path, target):
    start = f'[[test]]\nfamily = "cpu"\n\n[[test]]\nfamily = "disk"\ntarget = "{target}"\n'
    plans = {
        start + 'on = "nobody"': 7,
        start + 'with = "nobody"': 7,
        start + 'size = "4k"\nblock = "1m"': 4,
        start + '[[check]]\ntest = "net"\nat-least = "1GB/s"': 8,
        start.replace(str(target), str(tmp_path / "state")): 4,
        'hosts = "nobody"\n' + start: 1,
        '\nlaunch = "ssh"\n' + start: 2,
        '\n\njson = "out.json"\n' + start: 3,
    }
    with serving(tmp_path / "state") as service:
        for plan, line in plans.items():
            for path in ("/api/dry-run", "/api/runs"):
                assert f"line {line}: " in service.http(path, {"plan_text": plan}).json["error"], (
                    plan
                )


def test_rows_stay_under_the_pointer_and_trouble_is_shown(tmp_path, target, agents):
    fleet = agents.start_many(2, allow=target)
    flags = ("--hosts", host_list(fleet), "--insecure")
    with serving(tmp_path / "state", *flags) as service, chromium() as browser:
        user = User(browser, service.origin)
        test = f'[[test]]\nfamily = "disk"\ntarget = "{target}"\nsize = "1m"\nblock = "4k"\n'
        test += 'rate = "50iops"\nduration = "1h"\n'
        plan = f'{test}name = "log"\ntests = "write"\n'
        plan += f'{test}name = "scan"\ntests = "read"\nwith = "log"\n'
        together = service.http("/api/runs", {"plan_text": plan}).json["id"]
        first, second = (service.submit(*LONG) for _ in range(2))
        user.visits("/")
        user.reads("All is well")
        user.sees("/log [\\d.]+ KiB.s, scan [\\d.]+ KiB.s/.test(document.body.innerText)")
        browser.evaluate("window.confirm = () => true")
        place = user.points_at(f"#cancel-{first}")
        user.clicks(place)

        def is_dimmed():
            browser.call("Input.dispatchMouseEvent", type="mouseMoved", **place)
            return browser.evaluate(f"{every(f'#row-queued-{first}.gone')}.length")

        wait_until(is_dimmed, "the cancelled row to be dimmed", 60)
        user.clicks(place, 2)
        assert not service.state_of(second)["ended"]
        browser.call("Input.dispatchMouseEvent", type="mouseMoved", x=1, y=1)
        user.reads("cancelled by anonymous")
        service.run("cancel", second)

        user.visits(f"/runs/{together}")
        user.sees("/scan, p99 .*\\s+[\\d.]+ KiB.s/.test(document.body.innerText)")
        # A slow preparation has a line of its own, beside those of the two tests.
        legend = f"{every('[data-kind=rate] .legendtext')}.map((name) => name.textContent)"
        user.sees(f"['log', 'scan'].every((name) => {legend}.includes(name))")
        user.looks("together")
        fleet[1].process.send_signal(signal.SIGSTOP)
        user.reads("silent for")
        fleet[1].process.kill()
        user.visits("/")
        user.reads(f"{fleet[1].address} is down")
        user.reads("run failed")
        user.looks("host-down")
        user.visits("/events")
        user.reads("host down")
        user.looks("events")

        service.process.send_signal(signal.SIGSTOP)
        user.sees("document.getElementById('trouble').innerText.includes('does not answer')")
        service.process.send_signal(signal.SIGCONT)
        user.sees("document.getElementById('trouble').hidden")


def test_schedules_baselines_and_a_runs_trend(tmp_path, target):
    plant_history(tmp_path / "state", noisy(100, 12, 1), schedule="filer", firmware="9.1")
    ids = plant_history(tmp_path / "state", noisy(70, 6, 2), schedule="filer", firmware="9.2")
    with serving(tmp_path / "state") as service, chromium() as browser:
        user = User(browser, service.origin)
        browser.open(service.link)
        (tmp_path / "plan.toml").write_text(
            f'[[test]]\nfamily = "disk"\ntarget = "{target}"\nsize = "1m"\n'
        )
        service.run("schedule", "filer", tmp_path / "plan.toml", "--when", "weekly sun 03:30")
        service.run("baseline", "accepted", ids[0])
        user.visits("/")
        user.sees("document.querySelector('.small-trend polyline').points.length === 18")
        user.looks("overview")
        user.visits(f"/runs/{ids[-1]}")
        user.presses("main [href^='/trend']")
        user.reads("18 runs")

        user.visits("/schedules")
        user.reads(f"disk {target} --size 1m")
        user.presses("#edit-filer")
        user.finds(plan_text='size = "1m"')
        user.types(plan_text=(tmp_path / "plan.toml").read_text().replace('"1m"', '"2m"'))
        user.presses("#dry-run")
        user.finds(when="weekly sun 03:30")
        user.types(when="every 6")
        for _ in range(2):
            user.presses("#save-schedule")
            user.sees("document.getElementById('complaint').innerText.includes('needs a unit')")
        assert browser.evaluate(f"{every('[role=alert]:not([hidden])')}.length") == 1
        user.types(when="every 6h")
        user.presses("#save-schedule")
        user.reads("--size 2m")
        user.presses("#pause-filer")
        user.reads("Paused")
        user.presses("#run-filer")
        wait_until(lambda: service.http("/api/runs").json["total"] == 19, "the run")
        user.looks("schedule-paused")

        user.visits("/baselines")
        user.reads(ids[0])
        user.looks("baselines")
        browser.evaluate("window.confirm = () => true")
        user.presses("#remove-accepted")
        user.reads("There are no baselines")


def pages_of(browser):
    return len(re.findall(rb"/Type\s*/Page\b", browser.pdf()))


def test_printing_a_run_gives_its_whole_report(tmp_path):
    (tmp_path / "state" / "runs").mkdir(parents=True)
    saved(grid_result(2, 4, 4), tmp_path / "state" / "runs" / f"{10**18}-0123456789ab.json")
    with serving(tmp_path / "state") as service, chromium() as browser:
        user = User(browser, service.origin)
        browser.open(service.link)
        user.visits("/api/runs/last/report.html")
        alone = pages_of(browser)
        assert browser.evaluate(f"{every('.paper-only polygon')}.length") == 2 * (1 + 3 * 3)
        user.visits("/runs/last")
        user.sees("document.querySelector('iframe').style.length > 0")
        assert alone > 3
        assert alone - 2 <= pages_of(browser) <= alone + 2


def test_a_sweep_of_meshes_and_one_of_rates_can_be_read_on_a_phone(tmp_path, target):
    meshes = wide_result(40)
    sound = meshes["results"][-1] | {"params": {"streams": 1}}
    meshes["results"] = [sound, json.loads(json.dumps(sound)), sound | {"params": {"streams": 4}}]
    meshes["results"][1]["params"]["streams"] = 2
    meshes["results"][1]["pairs"][7]["value"] /= 10
    lockstep(
        "report",
        saved(meshes, tmp_path / "meshes.json"),
        "--html",
        tmp_path / "meshes.html",
        save=False,
    )
    rates = (
        "--size",
        "1m",
        "--block",
        "4k",
        "--rate",
        "50iops,100iops,200iops",
        "--duration",
        "200ms",
    )
    lockstep(
        "disk",
        target,
        "--tests",
        "randread",
        *rates,
        "--check",
        "at-most=1GB/s",
        "--html",
        tmp_path / "rates.html",
        status=None,
    )
    with chromium() as browser:
        browser.call(
            "Emulation.setDeviceMetricsOverride",
            width=390,
            height=800,
            deviceScaleFactor=1,
            mobile=False,
        )
        browser.open(tmp_path / "meshes.html")
        browser.evaluate("drawAll().then(() => true)")
        assert browser.evaluate("document.querySelector('select').selectedIndex") == 1
        assert browser.evaluate(f"{every('[data-kind=matrix] .ytick text')}.length") == 40
        browser.open(tmp_path / "rates.html")
        assert browser.evaluate(f"{every('[data-kind=p99]')}.length") == 1
        margin = "document.querySelector('.promises .number:is(td)').getBoundingClientRect().right"
        assert browser.evaluate(margin) <= 390
