"""Opens reports in Chromium, with no network, and compares what is drawn with the result."""

import json
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness import MIB, Json, lockstep
from harness.browser import Browser, chromium
from harness.made_up_results import (
    FORMAT_1,
    MARKUP,
    grid_result,
    hostile_result,
    measurement,
    result_of,
    saved,
    wide_result,
)

# Chromium draws in software here, which is slow on a busy machine.
pytestmark = pytest.mark.time_limit(400)

DRAWN_CHARTS = """drawAll().then(() => [...document.querySelectorAll('.chart')].map((area) => ({
    test: area.closest('section').querySelector('h2').textContent, kind: area.dataset.kind,
    traces: area.data, layout: area.layout})))"""
MULTIPLES = {"Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40, "k": 1e3, "M": 1e6, "G": 1e9}
MULTIPLES |= {"T": 1e12, "µs": 1e3, "ms": 1e6, "s": 1e9}


@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    with chromium() as started:
        yield started


def charts_of(browser: Browser, result: Json, directory: Path) -> list[Json]:
    page = directory / "report.html"
    lockstep("report", saved(result, directory / "r.json"), "--html", page, save=False)
    browser.open(page)
    charts = list(browser.evaluate(DRAWN_CHARTS))
    assert browser.complaints() == []
    return charts


def test_a_search_draws_its_trials_its_limit_and_its_answer(
    browser: Browser, target: Path, tmp_path: Path
) -> None:
    found = lockstep("disk", target, "--engine", "null", "--tests", "read")
    curve = {"x": [100, 200, 400], "y": [1e6, 2e6, 3e9], "x_unit": "op/s", "y_unit": "ns"}
    found.results[0].update(curve=curve, ops_per_s=200, evidence={"latency_limit_ns": 1e9})
    (chart,) = [c for c in charts_of(browser, found.json, tmp_path) if c["kind"] == "curve"]
    trials, limit = chart["traces"]
    assert trials["x"] == found.results[0]["curve"]["x"]
    assert limit["text"][0] in ("limit: 1 s", "limit: 1.00 s")
    assert chart["layout"]["shapes"][0]["x0"] == found.results[0]["ops_per_s"]


def in_base_units(values: list[float | None], axis: Json) -> object:
    """What a reader takes the values for, given the unit that the axis names."""
    unit = axis["title"]["text"]
    multiple = next((size for prefix, size in MULTIPLES.items() if unit.startswith(prefix)), 1)
    multiple /= 8 if unit.endswith("bit/s") else 1
    return pytest.approx([value * multiple for value in values if value is not None])


def plotted(chart: Json, trace: int = 0) -> object:
    return in_base_units(chart["traces"][trace]["y"], chart["layout"]["yaxis"])


def plotted_grid(chart: Json) -> object:
    trace = chart["traces"][0]
    axis = trace.get("colorbar") or chart["layout"]["scene"]["zaxis"]
    return in_base_units([value for row in trace["z"] for value in row], axis)


def labels(chart: Json) -> list[str]:
    return [note["text"] for note in chart["layout"]["annotations"]]


def test_every_family_is_drawn_as_measured(browser: Browser, tmp_path: Path) -> None:
    result = json.loads(FORMAT_1.read_text())
    charts = {(c["test"], c["kind"]): c for c in reversed(charts_of(browser, result, tmp_path))}
    by_test: dict[str, list[Json]] = {}
    for entry in result["results"]:
        by_test.setdefault(entry["test"], []).append(entry)

    write = by_test["disk.write"][0]
    timeline = charts["disk.write", "timeline"]
    assert write["timeline"]["values"] == plotted(timeline)
    assert write["hosts"][1]["timeline"] == plotted(timeline, 2)
    edges = [write["timeline"]["last_start_s"], write["timeline"]["wall_s"]]
    assert [shape["x0"] for shape in timeline["layout"]["shapes"]] == edges
    sweep = [entry["value"] for entry in by_test["disk.write"]]
    assert sweep == plotted(charts["disk.write", "sweep"])
    for test in ("meta.create", "net.bandwidth"):
        assert sorted(host["value"] for host in by_test[test][0]["hosts"]) == plotted(
            charts[test, "hosts"]
        )
    pairs = sorted(by_test["net.bandwidth"][0]["pairs"], key=lambda pair: pair["from"])
    assert [pair["value"] for pair in pairs] == plotted_grid(charts["net.bandwidth", "matrix"])

    curve = charts["mem.caches", "curve"]
    assert curve["traces"][0]["x"] == by_test["mem.caches"][0]["curve"]["x"]
    assert by_test["mem.caches"][0]["curve"]["y"] == plotted(curve)
    levels = [entry["value"] for entry in by_test["mem.caches"]]
    assert [shape["x0"] for shape in curve["layout"]["shapes"]] == levels
    for trace, field in enumerate(["value", "theoretical"]):
        figures = [entry[field] for entry in by_test["cpu.flops"]]
        assert figures == plotted(charts["cpu.flops", "theoretical"], trace)
    latencies = by_test["os.syscall"][0]["latency_histogram"]["values_ns"]
    assert charts["os.syscall", "latency"]["traces"][0]["y"][1:] == latencies
    assert browser.pdf().startswith(b"%PDF")
    assert browser.complaints() == []


def test_a_new_run_is_drawn(browser: Browser, target: Path, tmp_path: Path) -> None:
    outcome = lockstep("disk", target, "--size", "1m", "--block", "4k", "--tests", "write")
    (latency,) = [c for c in charts_of(browser, outcome.json, tmp_path) if c["kind"] == "latency"]
    assert latency["traces"][0]["y"][1:] == outcome.results[0]["latency_histogram"]["values_ns"]


def test_size_by_block_gives_a_surface_and_a_heat_map(browser: Browser, tmp_path: Path) -> None:
    result = grid_result(tests=1, sizes=3, blocks=4)
    charts = {chart["kind"]: chart for chart in charts_of(browser, result, tmp_path)}
    for kind in ("surface", "heatmap"):
        assert [entry["value"] for entry in result["results"]] == plotted_grid(charts[kind])
    assert charts["heatmap"]["layout"]["yaxis"]["ticktext"] == ["1 MiB", "2 MiB", "4 MiB"]

    browser.evaluate(
        "const menu = document.querySelector('select'); menu.selectedIndex = 5;"
        "menu.dispatchEvent(new Event('change'))"
    )
    (timeline,) = [c for c in browser.evaluate(DRAWN_CHARTS) if c["kind"] == "timeline"]
    assert result["results"][5]["timeline"]["values"] == plotted(timeline)


def test_clients_have_a_knee_error_bars_and_p99(browser: Browser, tmp_path: Path) -> None:
    sweep = [
        measurement("disk.read", min(n, 4) * speed * MIB, ["a"], clients=n, cache=cache)
        for cache, speed in (("cold", 10), ("warm", 100))
        for n in (1, 2, 4, 8)
    ]
    sweep[2] |= {"marks": ["knee"], "repeats": {"values": [35 * MIB, 40 * MIB, 42 * MIB]}}
    charts = {c["kind"]: c for c in charts_of(browser, result_of(sweep, ["a"]), tmp_path)}
    cold, warm = charts["sweep"]["traces"]
    assert (cold["x"], cold["y"], warm["y"]) == (
        [1, 2, 4, 8],
        [10, 20, 40, 40],
        [100, 200, 400, 400],
    )
    assert (cold["line"]["dash"], warm["line"]["dash"]) == ("solid", "dash")
    assert (cold["error_y"]["arrayminus"][2], cold["error_y"]["array"][2]) == (5, 2)
    assert labels(charts["sweep"]) == ["knee"]
    assert charts["sweep"]["layout"]["shapes"][0]["x0"] == 4
    assert [entry["latency_ns"]["p99"] for entry in sweep[:4]] == plotted(charts["p99"])


def test_250_hosts_and_the_one_that_differs(browser: Browser, tmp_path: Path) -> None:
    result = wide_result(250)
    del result["results"][0]
    result["hosts"][7]["inventory"]["kernel.release"] = "5.10.0"
    charts = {chart["kind"]: chart for chart in charts_of(browser, result, tmp_path)}
    read, mesh = result["results"]
    assert [pair["value"] for pair in mesh["pairs"]] == plotted_grid(charts["matrix"])
    rates = [rate for host in read["hosts"] for rate in host["timeline"]]
    assert rates == plotted_grid(charts["host-timeline"])
    (row,) = browser.evaluate("[...document.querySelectorAll('.differs')].map((r) => r.innerText)")
    assert "5.10.0 (node007)" in row
    assert browser.evaluate("document.querySelector('pre').innerText") == "lockstep disk '/mnt/a b'"


def test_a_failed_run_says_so(browser: Browser, tmp_path: Path) -> None:
    lost = {"test": "disk.read", "unit": "B/s", "value": None, "lost_hosts": ["a"]}
    failed = {"status": "failed", "errors": [{"host": "a", "message": "it went silent"}]}
    assert charts_of(browser, result_of([lost], ["a"]) | failed, tmp_path) == []
    text = browser.evaluate("document.body.innerText")
    assert "incomplete" in text and "a: it went silent" in text and "a host failed" in text


def test_names_stay_text(browser: Browser, tmp_path: Path) -> None:
    def assert_harmless() -> None:
        assert browser.evaluate("[window.attacked, document.images.length]") == [None, 0]
        assert MARKUP in browser.evaluate("document.body.innerText")

    charts_of(browser, hostile_result(), tmp_path)
    assert_harmless()
    ticks = browser.evaluate("[...document.querySelectorAll('svg text')].map((t) => t.textContent)")
    assert "<b>bold</b>" in ticks

    source, page = tmp_path / "r.json", tmp_path / "comparison.html"
    lockstep("compare", source, source, "--html", page, save=False)
    browser.open(page)
    assert_harmless()
    assert browser.complaints() == []
