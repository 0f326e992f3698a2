// Charts that set a test's measurements side by side. Each measurement has `shown`, its parameters
// as text, and `label`, those that tell it from the test's others.

const MOST_GRIDS = 4;

const isNumeric = (all, name) => all.every((m) => typeof m.params[name] === "number");
const valuesOf = (all, name) => ascending(all.map((m) => m.params[name]));
const shownAs = (all, name, value) => plain(all.find((m) => m.params[name] === value).shown[name]);
const titleOf = (name) => name.replace(/_s$/, "").replaceAll("_", " ");
const BARE = ["case", "name", "company"];
const describe = (m, names) => names.filter((name) => name in m.shown)
  .map((name) => (BARE.includes(name) ? m.shown[name] : `${titleOf(name)} ${m.shown[name]}`)).join(", ");
const hoverOf = (m) => `${plain(m.label)}<br>${plain(formatValue(m.value, m.unit))}`;

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

// The parameters that vary other than in step with `axes`, as size does under --total-size.
function freeParams(all, varying, axes) {
  const places = groupBy(all, (m) => describe(m, axes));
  return varying.filter((name) =>
    [...places.values()].some((here) => distinct(here.map((m) => m.shown[name])).length > 1));
}

function paramAxis(all, name) {
  const values = valuesOf(all, name);
  const stride = Math.ceil(values.length / 8);
  const tickvals = values.filter((_, index) => index % stride === 0);
  const doubling = values[0] > 0 && values.at(-1) / values[0] >= Math.max(4, 1.3 * values.length);
  return {
    title: { text: plain(titleOf(name)) }, type: doubling ? "log" : "linear", tickvals,
    ticktext: tickvals.map((value) => shownAs(all, name, value)),
  };
}

// From the least of the repeats to the greatest.
function errorBars(points, scale) {
  if (!points.some((m) => m.repeats)) return undefined;
  const reach = (pick) =>
    points.map((m) => (m.repeats ? scale(Math.abs(pick(m.repeats.values) - m.value)) : 0));
  return { array: reach(largest), arrayminus: reach(smallest), symmetric: false, thickness: 1.2 };
}

function sweepChart(all, varying, x, levels, figure) {
  const y = curveAxis(all.map(figure.of), figure.unit);
  const others = freeParams(all, varying, [x]);
  // A cached curve shares its cold twin's colour.
  const hueOf = (m) => describe(m, others.filter((name) => name !== "cache"));
  const hues = distinct(all.map(hueOf));
  const traces = [...groupBy(all, (m) => describe(m, others))].map(([name, points]) => {
    points.sort((a, b) => a.params[x] - b.params[x]);
    return {
      name: plain(name), mode: "lines+markers", hoverinfo: "text",
      x: points.map((m) => m.params[x]), y: points.map((m) => y.scale(figure.of(m))),
      text: points.map((m) => `${plain(m.label)}<br>${plain(formatValue(figure.of(m), figure.unit))}`),
      error_y: figure.kind === "sweep" ? errorBars(points, y.scale) : undefined,
      line: {
        color: COLOURS[hues.indexOf(hueOf(points[0])) % COLOURS.length],
        dash: others.includes("cache") && points[0].params.cache === "warm" ? "dash"
          : ["solid", "dot", "dashdot"][Math.floor(hues.indexOf(hueOf(points[0])) / COLOURS.length) % 3],
      },
    };
  });
  const xaxis = paramAxis(all, x);
  const knees = distinct(all.filter((m) => m.marks?.includes("knee")).map((m) => m.params[x]));
  const marks = x === "size" ? [...levels] : [];
  if (knees.length <= 3) marks.push(...knees.map((knee) => ({ x: knee, label: "knee" })));
  const legend = traces.length > 4 ? { legend: { font: { size: 11 }, orientation: "h", x: 0, y: -0.22, yanchor: "top" } } : {};
  // On a phone each name takes a line, which must not come out of the plot's own height.
  const height = traces.length > 4 ? 330 + 19 * Math.ceil(traces.length / (innerWidth < 760 ? 1 : 4)) : undefined;
  return {
    kind: figure.kind, title: `${figure.title} by ${titleOf(x)}`, traces,
    shape: traces.length > 4 ? "wide" : "", height,
    layout: { xaxis, yaxis: y.axis, ...legend, ...guides(marks, xaxis.type === "log") },
  };
}

// WebGL does not print, so paper gets the same surface as plain polygons, the farthest first.
function flatSurface(heights, across, down, unit) {
  const [rows, columns] = [heights.length, heights[0].length];
  const top = largest(heights.flat()) || 1;
  const place = (row, column, height) => {
    const [x, y] = [column / Math.max(1, columns - 1), row / Math.max(1, rows - 1)];
    return [340 + 230 * (x - y), 385 - 85 * (x + y) - (200 * height) / top];
  };
  const outline = (corners, fill) => svgElement("polygon", {
    points: corners.map((corner) => place(...corner).map(Math.round).join(",")).join(" "), fill, stroke: "#333", "stroke-width": 0.5,
  });
  const parts = [outline([[0, 0, 0], [0, columns - 1, 0], [rows - 1, columns - 1, 0], [rows - 1, 0, 0]], "#f5f7fa")];
  for (let row = rows - 2; row >= 0; row--) {
    for (let column = columns - 2; column >= 0; column--) {
      const corners = [[row, column], [row, column + 1], [row + 1, column + 1], [row + 1, column]].map(([r, c]) => [r, c, heights[r][c]]);
      if (corners.some(([, , height]) => height == null)) continue;
      const share = corners.reduce((sum, [, , height]) => sum + height, 0) / 4 / top;
      parts.push(outline(corners, `hsl(${Math.round(280 - 220 * share)} 55% ${Math.round(32 + 28 * share)}%)`));
    }
  }
  const label = (at, text, anchor) => svgElement("text", { x: at[0], y: at[1] + 16, "text-anchor": anchor, "font-size": 11 }, text);
  return svgElement("svg", { class: "paper-only", viewBox: "0 0 680 420" }, ...parts,
    ...across.tickvals.map((column, tick) => label(place(0, column, 0), ` ${across.ticktext[tick]}`, "start")),
    ...down.tickvals.map((row, tick) => label(place(row, 0, 0), `${down.ticktext[tick]}\u00a0\u00a0`, "end")),
    label([520, 365], across.title.text, "start"), label([160, 365], down.title.text, "end"),
    label([0, 0], `The highest point is ${Number(top.toPrecision(3))} ${unit}.`, "start"));
}

function gridCharts(all, [across, down], caption) {
  const [columns, rows] = [valuesOf(all, across), valuesOf(all, down)];
  const cells = new Map(all.map((m) => [`${m.params[across]} ${m.params[down]}`, m]));
  const grid = (read) => rows.map((row) => columns.map((column) => {
    const m = cells.get(`${column} ${row}`);
    return m ? read(m) : null;
  }));
  const z = valueAxis(all.map((m) => m.value), all[0].unit);
  const axis = (name, values, most) => {
    const tickvals = [...values.keys()].filter((i) => i % Math.ceil(values.length / most) === 0);
    const ticktext = tickvals.map((index) => shownAs(all, name, values[index]));
    return { title: { text: plain(name) }, tickvals, ticktext, zeroline: false };
  };
  const trace = () => ({
    z: grid((m) => z.scale(m.value)), text: grid(hoverOf), hoverinfo: "text", colorscale: "Viridis",
  });
  const mesh = ({ length }) => ({ show: true, start: 0, end: length, size: 1, color: "#333" });
  const title = `${down} by ${across}${caption && `, ${caption}`}`;
  return [{
    kind: "surface", title: `Surface: ${title}`, shape: "tall",
    onPaper: () => flatSurface(trace().z, axis(across, columns, 5), axis(down, rows, 5), z.name),
    traces: [{ ...trace(), type: "surface", showscale: false,
               contours: { x: mesh(columns), y: mesh(rows) } }],
    layout: {
      margin: { l: 0, r: 0, t: 0, b: 0 },
      scene: {
        xaxis: axis(across, columns, 5), yaxis: axis(down, rows, 5), zaxis: z.axis,
        aspectratio: { x: 1, y: 1, z: 0.7 },
        camera: { eye: { x: -1.2, y: -1.35, z: 1 }, center: { x: 0, y: 0, z: -0.17 } },
      },
    },
  }, {
    kind: "heatmap", title: `Heat map: ${title}`, shape: "tall",
    traces: [{ ...trace(), type: "heatmap", xgap: 1, ygap: 1, hoverongaps: false,
               colorbar: colourBar(z) }],
    layout: {
      xaxis: { ...axis(across, columns, 6), showgrid: false },
      yaxis: { ...axis(down, rows, 16), showgrid: false },
    },
  }];
}

const colourBar = (z) => ({ title: { text: z.name }, thickness: 12, outlinewidth: 0 });

// Bars are placed by number, since labels need not be distinct.
function barAxis(labels) {
  const tickvals = [...labels.keys()].filter((i) => i % Math.ceil(labels.length / 24) === 0);
  const margin = Math.max(0, 4 - labels.length) / 2;
  return {
    tickvals, ticktext: tickvals.map((index) => plain(labels[index])), zeroline: false,
    range: [-0.6 - margin, labels.length - 0.4 + margin],
  };
}

function caseChart(all) {
  const y = valueAxis(all.flatMap((m) => [m.value, m.theoretical]), all[0].unit);
  /** @type {object[]} */
  const traces = [{
    type: "bar", name: "measured", y: all.map((m) => y.scale(m.value)),
    hovertext: all.map(hoverOf), hoverinfo: "text", error_y: errorBars(all, y.scale),
    text: all.map((m) => (m.theoretical ? `${Math.round((100 * m.value) / m.theoretical)}%` : "")),
  }];
  const claimed = all.some((m) => m.theoretical);
  if (claimed) {
    traces.push({
      type: "bar", name: "theoretical", marker: { color: "#c5ccd6" }, hoverinfo: "text",
      y: all.map((m) => y.scale(m.theoretical)),
      hovertext: all.map((m) => plain(formatValue(m.theoretical, m.unit))),
    });
  }
  return {
    kind: claimed ? "theoretical" : "cases", traces,
    title: claimed ? "Measured against theoretical" : "Side by side",
    layout: { xaxis: barAxis(all.map((m) => m.label)), yaxis: y.axis },
  };
}

// A search raises one setting after another, so its steps are the axis.
function searchCharts(all, varying, swept, figures) {
  const loadOf = (m) => swept.map((name) => m.shown[name]).join(" × ");
  const loads = distinct(all.map(loadOf));
  const x = swept.join(" × ");
  const steps = all.map((m) =>
    ({ ...m, params: { [x]: loads.indexOf(loadOf(m)) }, shown: { ...m.shown, [x]: loadOf(m) } }));
  const others = varying.filter((name) => !swept.includes(name));
  return figures.map((figure) => sweepChart(steps, others, x, [], figure));
}

// `all` share a test and a unit. `levels` are the cache sizes to mark on an axis of sizes.
function comparingCharts(all, varying, levels) {
  const swept = varying.filter((name) => isNumeric(all, name) && valuesOf(all, name).length > 1);
  swept.sort((a, b) => valuesOf(all, b).length - valuesOf(all, a).length);
  const charts = [];
  if (swept.includes("size") && freeParams(all, swept, ["size"]).includes("block")) {
    const others = freeParams(all, varying, ["block", "size"]);
    for (const [caption, part] of [...groupBy(all, (m) => describe(m, others))].slice(0, MOST_GRIDS)) {
      charts.push(...gridCharts(part, ["block", "size"], caption));
    }
  }
  const { unit } = all[0];
  const title = { ns: "Median time", B: "Size" }[unit] ?? "Throughput";
  const x = swept.includes("clients") ? "clients" : swept[0];
  const figures = [{ kind: "sweep", title, unit, of: (m) => m.value }];
  if (x !== "size" && all.some((m) => m.latency_ns)) {
    figures.push({ kind: "p99", title: "p99 latency", unit: "ns", of: (m) => m.latency_ns?.p99 });
  }
  if (swept.length > 1 && all.some((m) => m.marks?.includes("knee"))) {
    charts.push(...searchCharts(all, varying, swept, figures));
  } else if (x) {
    charts.push(...figures.map((figure) => sweepChart(all, varying, x, levels, figure)));
  }
  if ((!x && all.length > 1 && unit !== "B") || all.some((m) => m.theoretical)) {
    charts.push(caseChart(all));
  }
  return charts;
}
