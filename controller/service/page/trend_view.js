// Figures over their runs.

const MOST_TRENDS_SHOWN = 40;

function trendChart({ figure, steps, drift, level }) {
  const { points } = figure;
  const y = valueAxis(points.map((point) => point.value), shownUnit(figure));
  const edges = [0, ...steps.map((step) => step.index), drift ? drift.index + 0.5 : points.length];
  const levels = [...steps.map((step) => step.before), drift?.before ?? level];
  const stride = Math.ceil(points.length / (innerWidth < 760 ? 3 : 8));
  const ticks = points.map((_, index) => index).filter((index) => index % stride === 0);
  const within = (ms) => Date.parse(points.at(-1).started) - Date.parse(points[0].started) < ms;
  const tickText = (index) => new Date(points[index].started)
    .toLocaleString(undefined, within(864e5) ? { timeStyle: "short" } : { dateStyle: "medium" });
  return {
    kind: "trend", title: `${counted(points.length, "run")}; a point opens its run`, shape: "wide",
    traces: [
      { name: "runs", mode: "markers", y: points.map((point) => y.scale(point.value)), hoverinfo: "text",
        hovertext: points.map((point) =>
          plain(`${formatValue(point.value, shownUnit(figure))}, ${point.started}, run ${point.run_id}`)) },
      { name: "level", mode: "lines", hoverinfo: "skip",
        x: [...levels.flatMap((_, index) => [edges[index] - 0.5, edges[index + 1] - 0.5]), points.length - 1],
        y: [...levels.flatMap((value) => [value, value]), level].map(y.scale) },
    ],
    layout: {
      xaxis: { tickvals: ticks, ticktext: ticks.map(tickText), zeroline: false },
      yaxis: { ...y.axis, range: [0, 1.1 * y.scale(largest(points.map((point) => point.value)))] },
    },
  };
}

function stepParts(figure, step) {
  const value = (number) => formatValue(number, shownUnit(figure));
  const pair = new URLSearchParams({ old: figure.points[step.index - 1].run_id, new: step.run_id });
  return [
    element("p", step.worse ? "notice doubt" : "notice",
      `Stepped ${step.change < 0 ? "down" : "up"} ${Math.round(100 * Math.abs(step.change))}% at run `,
      runLink(step.run_id), " of ", timeOf(figure.points[step.index].started),
      `: from ${value(step.before)} to ${value(step.after)}. `, link(`/compare?${pair}`, "Compare with the run before.")),
    step.changes.length ? table(["Changed then", "Old", "New", "For"], step.changes.map((change) =>
      [change.what, change.before, change.after, nameSome(change.where)])) : ""];
}

function trendSection(trend) {
  const chart = figureOf(trendChart(trend));
  chart.onclick = () => {
    const hovered = chart.querySelector(".hovertext")?.textContent.match(/run (\S+)$/);
    if (hovered) location.assign(`/runs/${encodeURIComponent(hovered[1])}`);
  };
  return element("section", "", element("h2", "", trend.label),
    element("p", trend.worse_by + trend.latest_worse_by + trend.figure.missed.length > 0 ? "notice bad" : "notice", trend.verdict),
    trend.drift ? element("p", "", "It has drifted since the run ", runLink(trend.drift.run_id), " of ",
      timeOf(trend.figure.points[trend.drift.index].started), ".") : "",
    ...trend.notes.map((note) => element("p", "faint", note)), element("div", "charts", chart),
    ...trend.steps.flatMap((step) => stepParts(trend.figure, step)));
}

async function showTrend(view) {
  const test = queryInput("test", { placeholder: "disk.read" });
  test.setAttribute("list", "known-tests");
  const tests = distinct((await api("runs?limit=100")).runs.flatMap((run) => run.tests));
  view.append(element("form", "row", field("Test", test), field("Target", queryInput("target", { placeholder: "/mnt/filer" })),
    ...filterFields(), make("button", {}, "Show"),
    make("datalist", { id: "known-tests" }, ...tests.map((name) => new Option(name)))));
  if (parameter("run")) view.append(element("p", "faint", "These are the figures of the run ", runLink(parameter("run")), "."));
  const { trends } = await api(`trend?${filterQuery()}`);
  if (trends.length === 0) {
    view.append(empty(location.search ? "No finished run that matches has such a figure." : "No run has finished yet."));
    return;
  }
  await loadCharts();
  view.append(...trends.slice(0, MOST_TRENDS_SHOWN).map(trendSection));
  if (trends.length > MOST_TRENDS_SHOWN) {
    view.append(element("p", "faint", `And ${trends.length - MOST_TRENDS_SHOWN} more figures; name a test to see them.`));
  }
}
