// Fills each test's section with its charts, and with the evidence for one measurement at a time.

function evidenceOf(m) {
  const rows = [
    ...Object.entries(m.rates ?? {}).map(([name, rate]) => [
      `${name} rate${name === m.headline ? " (the headline)" : ""}`,
      formatValue(rate, m.unit === "ns" ? "op/s" : m.unit)]),
    ...[["offered", m.offered, m.unit], ["error, at most", m.value_error, m.unit],
        ["window", m.window_s * 1e9, "ns"], ["working set", m.working_set, "B"],
        ["counted", m.bytes, "B"], ["start skew", m.start_skew_ns, "ns"],
        ["clock error", m.clock_error_ns, "ns"]]
      .filter(([, value]) => value).map(([name, value, unit]) => [name, formatValue(value, unit)]),
    ...Object.entries(m.evidence ?? {}).sort().map(([name, n]) =>
      [counterTitle(name), formatCounter(name, n)]),
  ];
  const settings = [...Object.entries(m.shown).sort(), ...Object.entries(m.method ?? {}).sort()];
  const table = (title, pairs) => element("div", "", element("h3", "", title),
    element("table", "", ...pairs.map(([name, text]) =>
      element("tr", "", element("td", "faint", name), element("td", "", text)))));
  return element("details", "", element("summary", "", "Evidence and method"),
    element("div", "charts", table("Evidence", rows), table("Settings and method", settings)));
}

const detailsOf = (m, levels) => [
  element("div", "charts", ...detailCharts(m, levels).map(figureOf)),
  ...(m.findings ?? []).map(({ code, message }) => element("p", "doubt", `${code}: ${message}`)),
  ...(m.notes ?? []).map((note) => element("p", "faint", note)), evidenceOf(m)];

// The share of its best pair's speed that a mesh's worst pair has.
function evenness(m) {
  const values = (m.pairs ?? []).map((pair) => pair.value ?? 0);
  return values.length ? smallest(values) / (largest(values) || 1) : 1;
}

function detailView(all, levels) {
  if (all.length === 1) return detailsOf(all[0], levels);
  // A print has no menu to choose from.
  if (all.length === 2) {
    return all.flatMap((m) => [element("h3", "case", m.label), ...detailsOf(m, levels)]);
  }
  const view = element("div");
  const show = (m) => {
    discardCharts(view);
    view.append(...detailsOf(m, levels));
  };
  const peak = all.findIndex((m) => m.marks?.includes("peak"));
  const first = peak >= 0 ? peak : all.map(evenness).indexOf(smallest(all.map(evenness)));
  show(all[first]);
  const chooser = element("select", "", ...all.map((m) =>
    new Option(`${m.label}: ${formatValue(m.value, m.unit)}`)));
  chooser.selectedIndex = first;
  chooser.onchange = () => show(all[chooser.selectedIndex]);
  return [element("label", "", element("b", "", "In detail: "), chooser), view];
}

// The cache sizes that the run found for a family, to mark on its curves.
function levelsOf(results, test) {
  const family = `${test.split(".")[0]}.`;
  const found = results.filter((m) => m.unit === "B" && m.value > 0 && m.test.startsWith(family));
  return [...groupBy(found, (m) => m.shown.case ?? "cache")].map(([name, [m]]) =>
    ({ x: m.value, label: `${name} ${formatValue(m.value, "B")}` }));
}

function fillSections({ result, shown, varying }) {
  const results = (result.results ?? []).map((m, index) =>
    ({ test: "", unit: "", params: {}, ...m, shown: shown[index] }));
  for (const m of results) if (m.unit === "B/s" && m.test.startsWith("net.")) m.unit = "bit/s";
  // A rate is kept as it was typed, and an axis needs a number.
  for (const m of results) {
    for (const name of ["rate", "total_rate"]) if (m.offered && name in m.params) m.params[name] = m.offered;
  }
  [...groupBy(results, (m) => m.test)].forEach(([test, all], index) => {
    all.forEach((m) => { m.label = describe(m, varying[index]) || test; });
    const levels = levelsOf(results, test);
    const charts = [...groupBy(all.filter((m) => m.value != null), (m) => m.unit).values()]
      .flatMap((alike) => comparingCharts(alike, varying[index], levels));
    document.getElementById(`test-${index}`).append(
      element("div", "charts", ...charts.map(figureOf)), ...detailView(all, levels));
  });
}

fillSections(JSON.parse(document.getElementById("data").textContent));
window.ready = loadPlotly();

// The service's page holds this in a frame, which it must make tall enough to print.
function printedHeight() {
  const rules = [...document.styleSheets[0].cssRules];
  const { media } = rules.filter((rule) => rule instanceof CSSMediaRule).find((rule) => rule.media.mediaText === "print");
  const closed = [...document.querySelectorAll("details")].filter((details) => !details.open);
  const asOnPaper = (on) => {
    media.mediaText = on ? "all" : "print";
    document.body.style.width = on ? `${PRINT_WIDTH_PX}px` : "";
    for (const details of closed) details.open = on;
  };
  asOnPaper(true);
  const height = document.body.offsetHeight;
  asOnPaper(false);
  return Math.ceil(1.03 * height);
}

if (parent !== window) {
  const tellHeight = () => parent.postMessage({ printedHeight: printedHeight() }, "*");
  tellHeight();
  addEventListener("change", tellHeight);
  addEventListener("message", ({ source, data }) => source === parent && data === "print" && print());
}
