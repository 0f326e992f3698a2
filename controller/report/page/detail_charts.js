// Charts of one measurement. Each gives nothing where the measurement lacks its data.

const MOST_LINES = 8;
// Plotly draws shapes slowly.
const MOST_OUTLINES = 500;
const MOST_NAMED_ROWS = 128;

// A flat dashed line for each level that the rate held.
function levelsTrace(levels, y) {
  return {
    name: "levels", mode: "lines", line: { color: "#1b2430", width: 1.5, dash: "dash" },
    x: levels.flatMap((level) => [level.from_s ?? 0, level.to_s, null]),
    y: levels.flatMap(({ value = 0 }) => [y.scale(value), y.scale(value), null]),
    hovertemplate: `level of %{y:.4~r} ${y.name}<extra></extra>`,
  };
}

function timelineChart(m) {
  const { values = [], step_s: step, last_start_s: start = 0, wall_s: wall } = m.timeline ?? {};
  if (values.length < 2) return undefined;
  const y = valueAxis(values, m.unit === "ns" ? "op/s" : m.unit);
  const line = (name, rates, style) => ({
    name: plain(name), mode: "lines", x0: step / 2, dx: step, y: rates.map(y.scale), line: style,
    hovertemplate: `%{y:.4~r} ${y.name} at %{x:.3~r} s`,
  });
  const hosts = (m.hosts ?? []).filter((host) => host.timeline?.length);
  /** @type {object[]} */
  const traces = [line("total", values, { color: COLOURS[0], width: 2.5 })];
  if (hosts.length > 1 && hosts.length <= MOST_LINES) {
    traces.push(...hosts.map((host, index) =>
      line(host.name, host.timeline, { color: COLOURS[index + 1], width: 1.2 })));
  }
  const marks = [{ x: start, label: "all started", side: "left" }];
  if (wall > start) marks.push({ x: wall, label: "stonewall", side: "right" });
  if (m.levels?.length) traces.push(levelsTrace(m.levels, y));
  for (const { from_s: x } of m.levels?.slice(1) ?? []) marks.push({ x, label: "change", side: "center" });
  const flushed = m.headline === "overall" && values.at(-1) === 0;
  return {
    kind: "timeline", title: `Throughput over time${flushed ? ", 0 while flushing" : ""}`, traces,
    layout: {
      xaxis: { title: { text: "seconds" }, rangemode: "tozero" },
      yaxis: { ...y.axis, range: [0, 1.1 * y.scale(largest(values))] },
      ...guides(marks),
    },
  };
}

// Too many hosts for a line each: a row each, where a slow host shows as a pale stripe.
function hostTimelineChart(m) {
  const hosts = (m.hosts ?? []).filter((host) => host.timeline?.length > 1);
  if (hosts.length <= MOST_LINES || !m.timeline) return undefined;
  const z = valueAxis(hosts.flatMap((host) => host.timeline), m.unit === "ns" ? "op/s" : m.unit);
  return {
    kind: "host-timeline", title: "Each host over time", shape: hosts.length > 60 ? "wide tall" : "",
    traces: [{
      type: "heatmap", colorscale: HEAT, zmin: 0, colorbar: colourBar(z),
      zmax: z.scale(largest(hosts.flatMap((host) => host.timeline))),
      x0: m.timeline.step_s / 2, dx: m.timeline.step_s, y: hosts.map((host) => plain(host.name)),
      z: hosts.map((host) => host.timeline.map(z.scale)),
      hovertemplate: `%{y}: %{z:.4~r} ${z.name}<extra></extra>`,
    }],
    layout: {
      xaxis: { title: { text: "seconds" } }, yaxis: { type: "category", autorange: "reversed" },
    },
  };
}

function hostChart(m) {
  const hosts = (m.hosts ?? []).filter((host) => host.value != null);
  if (hosts.length < 2) return undefined;
  hosts.sort((a, b) => (m.unit === "ns" ? b.value - a.value : a.value - b.value));
  const y = valueAxis(hosts.map((host) => host.value), m.unit);
  const named = new Set((m.findings ?? [])
    .filter(({ code }) => ["slow-host", "straggler", "stalled"].includes(code))
    .flatMap((finding) => finding.hosts ?? []));
  return {
    kind: "hosts", title: `By host, slowest first${named.size ? "; orange is blamed" : ""}`,
    shape: hosts.length > 60 ? "wide" : "",
    traces: [{
      type: "bar", y: hosts.map((host) => y.scale(host.value)), hoverinfo: "text",
      hovertext: hosts.map((host) => plain(`${host.name}: ${formatValue(host.value, m.unit)}`)),
      marker: { color: hosts.map((host) => COLOURS[named.has(host.name) ? 1 : 0]) },
    }],
    layout: { xaxis: barAxis(hosts.map((host) => host.name)), yaxis: y.axis },
  };
}

// Pairs of a share of the operations and the latency that they did not exceed.
function percentilePoints(m) {
  const { values_ns: values = [], counts = [] } = m.latency_histogram ?? {};
  if (values.length === 0) {
    const { p50, p90, p99, p999, p9999 } = m.latency_ns;
    const points = [[0.5, p50], [0.9, p90], [0.99, p99], [0.999, p999], [0.9999, p9999]];
    return points.filter(([, value]) => value > 0);
  }
  const total = counts.reduce((a, b) => a + b);
  let seen = 0;
  // The last operation would lie at infinity on the axis.
  return [[0, values[0]], ...values.map((value, index) =>
    [Math.min((seen += counts[index]), total - 0.5) / total, value])];
}

function latencyChart(m) {
  const points = m.latency_ns && m.unit !== "FLOP/s" ? percentilePoints(m) : [];
  if (!points.some(([, value]) => value > 0)) return undefined;
  const latencies = points.map(([, value]) => value);
  return {
    kind: "latency", title: "Latency by percentile",
    traces: [{
      mode: "lines", x: points.map(([share]) => 1 / (1 - share)), y: latencies, hoverinfo: "text",
      line: { shape: m.latency_histogram ? "vh" : "linear" },
      text: points.map(([share, value]) =>
        `p${Number((100 * share).toPrecision(6))}: ${formatValue(value, "ns")}`),
    }],
    layout: {
      xaxis: {
        type: "log", title: { text: "percentile" }, tickvals: [1, 2, 10, 100, 1e3, 1e4, 1e5, 1e6],
        ticktext: ["0", "50", "90", "99", "99.9", "99.99", "99.999", "99.9999"],
      },
      yaxis: logAxis(latencies, "ns", ""),
    },
  };
}

// The median and the slowest operations of each interval, as bands.
function latencyOverTimeChart(m) {
  const { p50_ns: p50 = [], p99_ns: p99 = [], max_ns: most = [], step_s: step, end_s: end,
          interval_s: interval } = m.series ?? {};
  if (m.unit === "FLOP/s" || most.filter((ns) => ns > 0).length < 2) return undefined;
  const x = most.map((_, index) => (index * step + Math.min((index + 1) * step, end)) / 2);
  // A line shows nothing of an interval that lies between two in which no operation ended.
  const mode = most.includes(0) ? "lines+markers" : "lines";
  const band = (name, values, color, fillcolor) => ({
    name, mode, marker: { size: 4 }, x, y: values.map((ns) => ns || null), line: { color, width: 1.5 },
    fill: fillcolor && "tonexty", fillcolor, hoverinfo: "text",
    text: values.map((ns, index) =>
      `${name} ${formatValue(ns, "ns")} at ${Number(x[index].toPrecision(4))} s`),
  });
  return {
    kind: "latency-over-time",
    title: `Latency over time${step > interval ? `, the worst of each ${formatValue(step * 1e9, "ns")}` : ""}`,
    traces: [band("median", p50, COLOURS[0]), band("p99", p99, COLOURS[1], "#1f62b530"),
             band("max", most, COLOURS[3], "#e07b0020")],
    layout: {
      xaxis: { title: { text: "seconds" }, range: [0, end] },
      yaxis: logAxis([...p50, ...most], "ns", ""), ...guides(survivorMarks(m)),
    },
  };
}

const survivorMarks = (m) => (m.series.survivors_from_s == null ? []
  : [{ x: m.series.survivors_from_s, label: "a host is missing", side: "left" }]);

// For a phase that has no timeline, as when it was cut short, or more intervals than that shows.
function seriesChart(m) {
  const { least_rate: least = [], most_rate: most = [], step_s: step, end_s: end } = m.series ?? {};
  if (most.length < 2 || most.length <= (m.timeline?.values?.length ?? 0)) return undefined;
  const inBytes = m.unit === "B/s" || m.unit === "bit/s";
  const y = valueAxis(most, inBytes || m.unit === "FLOP/s" ? m.unit : "op/s");
  const line = (name, rates, style) => ({
    name, mode: "lines", x0: step / 2, dx: step, y: rates.map(y.scale),
    hovertemplate: `%{y:.4~r} ${y.name} at %{x:.4~r} s`, ...style,
  });
  const edge = { line: { width: 0 }, showlegend: false };
  return {
    kind: "series", title: "Rate in each interval",
    traces: [line("slowest", least, edge),
             line("fastest", most, { ...edge, fill: "tonexty", fillcolor: "#1f62b540" }),
             line("mean", inBytes ? m.series.bytes_per_s : m.series.ops_per_s,
                  { line: { color: COLOURS[0], width: 2 }, showlegend: false })],
    layout: {
      xaxis: { title: { text: "seconds" }, range: [0, end] },
      yaxis: { ...y.axis, range: [0, 1.1 * y.scale(largest(most))] }, ...guides(survivorMarks(m)),
    },
  };
}

// Beyond this a cell is smaller than a pixel, and the matrix may not fit in memory.
const MOST_MATRIX_HOSTS = 1024;

function matrixChart(m) {
  if (!m.pairs?.length) return undefined;
  const names = distinct([...(m.hosts ?? []).map((host) => host.name),
                          ...m.pairs.flatMap((pair) => [pair.from, pair.to])]);
  if (names.length > MOST_MATRIX_HOSTS) return undefined;
  const place = new Map(names.map((name, index) => [name, index]));
  const z = valueAxis(m.pairs.map((pair) => pair.value), m.unit);
  const cells = names.map(() => names.map(() => null));
  for (const pair of m.pairs) cells[place.get(pair.from)][place.get(pair.to)] = z.scale(pair.value);
  const labels = names.map(plain);
  const gap = names.length <= 40 ? 2 : 0;
  const broken = m.pairs.filter((pair) => pair.value == null);
  const top = z.scale(largest(m.pairs.map((pair) => pair.value)));
  const figures = names.length > (innerWidth < 760 ? 4 : MOST_LINES) ? [] : m.pairs.filter((pair) => pair.value != null);
  const axis = (text) => ({ type: "category", title: { text }, showgrid: false, tickfont: { size: 10 } });
  const namesEachRow = names.length <= MOST_NAMED_ROWS;
  const outlines = m.pairs.filter((pair) => pair.evidence?.slow).map((pair) => ({
    type: "rect", line: { color: COLOURS[1], width: gap ? 3 : 1 },
    x0: place.get(pair.to) - 0.46, x1: place.get(pair.to) + 0.46,
    y0: place.get(pair.from) - 0.46, y1: place.get(pair.from) + 0.46,
  }));
  return {
    kind: "matrix", title: `Each sender and receiver${outlines.length ? "; orange is slow" : ""}`,
    shape: names.length > 16 ? "wide tall" : "", height: namesEachRow ? Math.max(310, 150 + 12 * names.length) : undefined,
    traces: [{
      type: "heatmap", x: labels, y: labels, z: cells, zmin: 0, zmax: top, xgap: gap, ygap: gap,
      colorscale: HEAT, colorbar: colourBar(z), hoverongaps: false,
      hovertemplate: `%{y} → %{x}: %{z:.4~r} ${z.name}<extra></extra>`,
    }, {
      mode: "markers", marker: { symbol: "x", color: COLOURS[3] }, hoverinfo: "text",
      x: broken.map((pair) => plain(pair.to)), y: broken.map((pair) => plain(pair.from)),
      text: broken.map((pair) => plain(pair.error ?? "not measured")),
    }],
    layout: {
      showlegend: false, xaxis: axis("to"), 
      yaxis: { ...axis("from"), autorange: "reversed", dtick: namesEachRow ? 1 : undefined },
      shapes: outlines.slice(0, MOST_OUTLINES),
      annotations: figures.map((pair) => ({
        x: place.get(pair.to), y: place.get(pair.from), showarrow: false,
        text: String(Number(z.scale(pair.value).toPrecision(3))),
        font: { color: z.scale(pair.value) > 0.55 * top ? "white" : "black" },
      })),
    },
  };
}

function curveChart(m, levels) {
  const { x = [], y = [], x_name = "", y_name = "", x_unit = "", y_unit = "" } = m.curve ?? {};
  if (x.length < 2) return undefined;
  const limit = m.evidence?.latency_limit_ns;
  const { axis, scale } = curveAxis(limit ? [...y, limit] : y, y_unit);
  const answer = limit ? [{ x: m.ops_per_s, label: `carried: ${formatValue(m.ops_per_s, x_unit)}` }] : [];
  const limitLine = limit ? [{
    mode: "lines+text", x: [x[0], x[x.length - 1]], y: [scale(limit), scale(limit)], hoverinfo: "skip",
    text: [plain(`limit: ${formatValue(limit, y_unit)}`), ""], textposition: "bottom right",
    line: { color: GUIDE, width: 1, dash: "dash" },
  }] : [];
  return {
    kind: "curve", title: `${y_name} by ${x_name}`.replace(/^./, (first) => first.toUpperCase()),
    traces: [{
      mode: "lines+markers", x, y: y.map(scale), hoverinfo: "text",
      text: x.map((at, i) => plain(`${formatValue(at, x_unit)}: ${formatValue(y[i], y_unit)}`)),
    }, ...limitLine],
    layout: {
      xaxis: logAxis(x, x_unit, x_name), yaxis: axis, showlegend: false,
      ...guides(x_unit === "B" ? levels : answer, true),
    },
  };
}

const detailCharts = (m, levels) =>
  [curveChart, matrixChart, timelineChart, seriesChart, latencyOverTimeChart, latencyChart,
   hostChart, hostTimelineChart]
    .map((chartOf) => chartOf(m, levels)).filter(Boolean);
