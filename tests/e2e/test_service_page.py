"""The service's page, in a real browser."""

import pytest

from harness import run
from harness.browser import chromium
from harness.made_up_results import MARKUP
from harness.page_user import User, every
from harness.service import serving
from harness.service_trials import noisy, plant_history

pytestmark = pytest.mark.time_limit(400)


def test_a_user_signs_in_starts_watches_cancels_and_compares(tmp_path, target):
    with serving(tmp_path / "state") as service, chromium() as browser:
        user = User(browser, service.origin)
        user.visits("/runs")
        user.looks("sign-in")
        user.types(token=service.token)
        user.presses("button")
        user.reads("No runs are kept yet")
        assert "token" not in browser.evaluate("location.href")
        user.looks("empty")

        user.visits("/new")
        user.types(target=target, size="big")
        user.presses("#dry-run")
        user.reads("is not a size")
        user.visits("/new")
        user.types(target=target, size="4m", tests="write", duration="1h", title=MARKUP)
        watched = user.starts("test")
        user.sees("document.querySelectorAll('.js-plotly-plot').length === 2")
        user.sees("/p99 latency\\s+[\\d.]+ .?s/.test(document.body.innerText)")
        user.reads("local-2")
        user.looks("live")
        assert browser.complaints(service.origin) == []

        user.visits("/new")
        user.presses("label:nth-child(3) [name=kind]", " ")
        plan = f'[[test]]\nfamily = "disk"\ntarget = "{target}"\nsize = "1m"\n'
        user.types(plan_text=plan, labels="filer=a")
        older = user.starts("plan")
        user.reads("waits its turn")
        newer, dropped = (service.submit("disk", target, "--size", "1m") for _ in range(2))
        user.visits("/fleet")
        user.reads(watched)
        user.looks("fleet")
        user.visits("/")
        user.looks("queue")
        browser.evaluate("window.confirm = () => true")
        user.presses(f"#cancel-{dropped}")
        assert service.result(dropped)["errors"][0]["message"] == "cancelled by admin"
        user.presses(f"#cancel-{watched}")
        assert service.result(watched)["status"] == "interrupted"
        assert service.result(newer)["status"] == "ok"

        user.visits(f"/runs/{older}")
        report = user.sees("document.querySelector('iframe').getAttribute('src')")
        user.looks("report")
        user.presses("[name=redact]", " ")
        shown = every("[download]:not([hidden])")
        for link in browser.evaluate(f"{shown}.map(a => a.pathname + a.search)"):
            reply = service.http(link)
            assert reply.status == 200
            assert b"local-1" not in reply.body
        names = browser.evaluate(f"{shown}.map(a => a.download)")
        assert all(name.startswith(f"lockstep-{older}-redacted.") for name in names)
        user.sees("document.querySelector('iframe').src.endsWith('?redact=true')")
        user.looks("redacted")
        for run_id, agrees, holder in (
            (newer, "false", newer),
            (older, "false", newer),
            (older, "true", older),
        ):
            user.visits(f"/runs/{run_id}")
            browser.evaluate(f"window.confirm = () => (window.asked = true, {agrees})")
            user.types(baseline="good")
            user.presses("form.row button")
            if agrees == "false" and run_id != holder:
                user.sees("window.asked")
            else:
                user.reads("baseline good")
            assert service.state_of("good")["run"]["id"] == holder
        user.visits(report)
        browser.evaluate("document.querySelector('.chart').scrollIntoView()")
        user.sees("document.querySelectorAll('.js-plotly-plot').length > 0")

        user.visits("/runs")
        user.reads(MARKUP)
        user.looks("history")
        for run_id in (older, newer):
            user.presses(f"[value='{run_id}']", " ")
        user.presses("main .row button[type=button]")
        user.reads("Worst change: disk.")
        user.looks("compare")
        assert browser.complaints(service.origin) == []
        (tmp_path / "metrics").write_bytes(service.http("/metrics").body)
        run("sh", "-c", "promtool check metrics <metrics", cwd=tmp_path)


def test_trends_search_profiles_schedules_and_what_goes_wrong(tmp_path, target):
    values = noisy(100, 37, 1) + noisy(88, 23, 2)
    ids = plant_history(tmp_path / "state", values, step_at=37, filer=MARKUP)
    with serving(tmp_path / "state") as service, chromium() as browser:
        user = User(browser, service.origin)
        browser.open(service.link)
        user.visits("/trend?test=disk.read")
        user.reads(ids[37])
        user.reads("kernel.release")
        user.sees("document.querySelectorAll('.js-plotly-plot .point').length >= 60")
        user.looks("trend")
        user.visits("/runs?offset=50")
        user.reads("51 to 60 of 60")
        user.types(search=ids[5])
        user.presses("[role=search] button")
        user.reads("1 to 1 of 1 run")

        user.visits("/new")
        user.presses("label:nth-child(2) [name=kind]", " ")
        user.presses("[name=profile]", "w")
        user.reads("etcd")
        user.types(target=target, size="64k", title="Log")
        user.presses("#dry-run")
        user.presses("#start ~ details summary")
        user.types(schedule="log")
        user.looks("new-profile")
        user.presses("#start ~ details button")
        user.reads("Remove")
        (schedule,) = service.http("/api/schedules").json["schedules"]
        result = service.result(service.http("/api/runs", schedule["submission"]).json["id"])
        assert (result["title"], result["status"]) == ("Log", "ok")
        assert "etcd" in result["answer"]
        user.looks("schedules")
        assert browser.complaints(service.origin) == []
        user.visits("/runs/0123")
        user.reads("There is no run '0123'")
        user.looks("error")
        user.visits("/")
        service.process.terminate()
        user.sees("document.getElementById('trouble').innerText.includes('does not answer')")
