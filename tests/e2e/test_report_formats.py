"""Every format but HTML, read back by the programs that it is meant for; and bad result files."""

import csv
import io
import json
import re
from pathlib import Path

import openpyxl
import pytest

from harness import LOCKSTEP, MIB, Json, lockstep, run
from harness.checks import includes
from harness.made_up_results import FORMAT_1, grid_result, hostile_result, saved

FORMATS = ["json", "html", "xlsx", "csv", "host-csv", "hgrm", "gbench", "prometheus"]


def report(source: Path, *options: object) -> str:
    return lockstep("report", source, *options, save=False).stdout


def format_1() -> Json:
    return dict(json.loads(FORMAT_1.read_text()))


def test_format_1_is_read_whole() -> None:
    assert includes(json.loads(report(FORMAT_1, "--json", "-")), format_1())


def test_a_later_report_equals_the_runs_own(target: Path, tmp_path: Path) -> None:
    def outputs(stem: str) -> list[object]:
        return [word for name in FORMATS for word in (f"--{name}", tmp_path / f"{stem}.{name}")]

    first = lockstep("disk", target, "--size", "1m", *outputs("run"))
    assert report(tmp_path / "run.json", *outputs("later")) == first.stdout
    for name in ("csv", "host-csv", "hgrm", "prometheus"):
        assert (tmp_path / f"run.{name}").read_text() == (tmp_path / f"later.{name}").read_text()


def test_csv_has_exact_figures_and_units() -> None:
    rows = list(csv.DictReader(io.StringIO(report(FORMAT_1, "--csv", "-"))))
    for row, result in zip(rows, format_1()["results"], strict=True):
        assert (row["test"], row["unit"]) == (result["test"], result["unit"])
        assert float(row["value"]) == result["value"]
    first = format_1()["results"][0]
    assert int(rows[0]["block_bytes"]) == first["params"]["block"]
    assert float(rows[0]["latency_p99_ns"]) == first["latency_ns"]["p99"]


def test_host_csv_has_every_host_and_pair() -> None:
    rows = csv.DictReader(io.StringIO(report(FORMAT_1, "--host-csv", "-")))
    assert [(row["host"], row["to_host"], float(row["value"])) for row in rows if row["value"]] == [
        (part.get("name") or part["from"], part.get("to", ""), part["value"])
        for result in format_1()["results"]
        for part in result["hosts"] + result["pairs"]
        if "value" in part
    ]


def test_hgrm_agrees_with_the_percentiles() -> None:
    result = format_1()["results"][0]
    section = report(FORMAT_1, "--tests", result["test"], "--hgrm", "-").split("#[Mean")[0]
    rows = [[float(word) for word in line.split()] for line in section.splitlines()[3:]]
    assert rows[-1][1:] == [1, sum(result["latency_histogram"]["counts"])]
    median_ms = next(row[0] for row in rows if row[1] >= 0.5)
    assert median_ms * 1e6 == pytest.approx(result["latency_ns"]["p50"], rel=0.01)


def test_gbench_has_a_run_for_each_repeat() -> None:
    result = format_1()["results"][0]
    runs = json.loads(report(FORMAT_1, "--gbench", "-"))["benchmarks"]
    repeats = [entry for entry in runs if entry["name"] == runs[0]["name"]]
    assert [entry["bytes_per_second"] for entry in repeats] == result["repeats"]["values"]
    assert all(entry["real_time"] > 0 and entry["time_unit"] == "ns" for entry in runs)


def test_promtool_accepts_the_metrics(tmp_path: Path) -> None:
    metrics = tmp_path / "metrics"
    for source in (saved(hostile_result(), tmp_path / "hostile.json"), FORMAT_1):
        report(source, "--prometheus", metrics)
        run("sh", "-c", 'promtool check metrics < "$0"', metrics)
    line = re.search(r"^lockstep_bytes_per_second\{.*\} (.*)", metrics.read_text(), re.MULTILINE)
    assert line and float(line[1]) == format_1()["results"][0]["value"]


def test_the_workbook_has_numbers_colours_and_charts(tmp_path: Path) -> None:
    result = grid_result(tests=2, sizes=4, blocks=3)
    report(saved(result, tmp_path / "r.json"), "--xlsx", tmp_path / "r.xlsx")
    book = openpyxl.load_workbook(tmp_path / "r.xlsx")
    assert book.sheetnames == ["Summary", "disk.test0", "disk.test1", "Hosts", "Inventory"]
    values = [entry["value"] for entry in result["results"]]
    assert [cell.value for cell in book["Summary"]["D"][1:25]] == values
    sheet = book["disk.test0"]
    (scale,) = sheet.conditional_formatting
    assert scale.rules[0].type == "colorScale"
    assert [cell.value * MIB for row in sheet[str(scale.sqref)] for cell in row] == values[:12]
    assert [len(chart.series) for chart in sheet._charts] == [3]


def test_names_stay_text_in_spreadsheets_and_on_the_terminal(tmp_path: Path) -> None:
    source = saved(hostile_result(), tmp_path / "r.json")
    assert "\x1b" not in report(source, "--xlsx", tmp_path / "r.xlsx")
    book = openpyxl.load_workbook(tmp_path / "r.xlsx")
    cells = [cell for sheet in book for row in sheet.iter_rows() for cell in row]
    assert {cell.data_type for cell in cells if cell.value == "=1+1"} == {"s"}
    assert "f" not in {cell.data_type for cell in cells}

    hosts = {row["host"] for row in csv.DictReader(io.StringIO(report(source, "--host-csv", "-")))}
    assert {"'=1+1", 'a,"b"\\'} <= hosts

    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    run(
        "soffice", profile, "--headless", "--convert-to", "csv", "r.xlsx", cwd=tmp_path, timeout=100
    )
    assert "disk.read,=1+1," in (tmp_path / "r.csv").read_text()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b'{"format": 1, "status": "ok", "results": [{"test": "disk.re', "is truncated"),
        (b'{"fio version": "fio-3.33", "jobs": []}', "is not a Lockstep result"),
        (b"test,value\n", "is not a Lockstep result"),
        (b'{"format": 2, "status": "ok"}', "newer format 2"),
        (b'{"format": 3, "results": "moved"}', "newer format 3"),
        (b'{"format": 1, "status": "ok", "results": [{"value": "fast"}]}', "is damaged"),
        ('{"format": 1}'.encode("utf-16"), "is UTF-16"),
    ],
)
def test_a_bad_result_is_named(tmp_path: Path, content: bytes, cause: str) -> None:
    (tmp_path / "bad.json").write_bytes(content)
    (line,) = run(LOCKSTEP, "report", tmp_path / "bad.json", status=2).stderr.splitlines()
    assert "bad.json" in line and cause in line


def test_a_result_may_be_reformatted_and_have_new_fields(tmp_path: Path) -> None:
    text = json.dumps(format_1() | {"added_later": [1]}, indent=2).replace("\n", "\r\n")
    (tmp_path / "r.json").write_bytes(text.encode("utf-8-sig"))
    assert report(tmp_path / "r.json") == report(FORMAT_1)


@pytest.mark.parametrize("name", FORMATS)
def test_an_unwritable_output_stops_the_run_before_it_starts(target: Path, name: str) -> None:
    outcome = run(LOCKSTEP, "disk", target, f"--{name}", target / "absent" / "out", status=2)
    assert "absent/out" in outcome.stderr
    assert "No runs" in run(LOCKSTEP, "runs").stdout


def test_an_output_never_replaces_the_input_or_another_output(tmp_path: Path) -> None:
    source = saved(format_1(), tmp_path / "r.json")
    for options in (["--html", "./r.json"], ["--csv", "a", "--html", "./a"]):
        run(LOCKSTEP, "report", source, *options, cwd=tmp_path, status=2)
    assert json.loads(source.read_text()) == format_1()
