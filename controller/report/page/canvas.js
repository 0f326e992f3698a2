// Puts charts on the page. Each is drawn when it nears the window, so a long report opens at once.

const COLOURS = ["#1f62b5", "#e07b00", "#1b9160", "#c23b4b", "#7a55b3", "#0e9bb0", "#8c6239",
                 "#c74f9e", "#7f8c1d", "#56616e"];
const HEAT = [[0, "#f1f6fb"], [0.35, "#9cc3e6"], [0.7, "#3b82c4"], [1, "#0b3268"]];
const GUIDE = "#5d6876";
const PRINT_WIDTH_PX = 680;

const undrawn = new Map();
const watcher = new IntersectionObserver(
  (entries) => entries.forEach((entry) => entry.isIntersecting && draw(entry.target)),
  { rootMargin: "200px" });

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

function svgElement(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

// A chart is {kind, title, traces, layout, shape, height, onPaper}; shape is "wide", "tall" or both.
// `onPaper` makes a drawing for a chart that cannot be printed.
function figureOf(chart) {
  const area = element("div", "chart");
  area.dataset.kind = chart.kind;
  undrawn.set(area, chart);
  if (window.Plotly) watcher.observe(area);
  if (chart.height) area.style.height = `${chart.height}px`;
  if (chart.onPaper) area.classList.add("screen-only");
  return element("figure", chart.shape, element("figcaption", "", chart.title), area, chart.onPaper?.() ?? "");
}

function draw(area) {
  const chart = undrawn.get(area);
  if (!undrawn.delete(area)) return undefined;
  watcher.unobserve(area);
  const axis = { gridcolor: "#e9edf2", zerolinecolor: "#c5ccd6", automargin: true,
                 ticks: "outside", ticklen: 4, tickcolor: "white" };
  const layout = {
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: "#1b2430" },
    colorway: COLOURS,
    margin: { l: 58, r: 16, t: 26, b: 46 },
    legend: { orientation: "h", x: 0, y: 1.06, yanchor: "bottom" },
    hovermode: "closest",
    ...chart.layout,
    xaxis: { ...axis, ...chart.layout.xaxis },
    yaxis: { ...axis, ...chart.layout.yaxis },
  };
  for (const { title } of [layout.xaxis, layout.yaxis]) {
    if (title) Object.assign(title, { standoff: 8, font: { size: 12, color: GUIDE } });
  }
  return Plotly.newPlot(area, chart.traces, layout, {
    displaylogo: false, responsive: true, modeBarButtonsToRemove: ["select2d", "lasso2d"],
  });
}

const drawAll = () => Promise.all([...undrawn.keys()].map(draw));

function discardCharts(container) {
  for (const area of container.querySelectorAll(".chart")) {
    watcher.unobserve(area);
    if (!undrawn.delete(area)) Plotly.purge(area);
  }
  container.replaceChildren();
}

// Labelled vertical lines, as a part of a layout. Each mark is {x, label, side}.
function guides(marks, logarithmic = false) {
  return {
    shapes: marks.map(({ x }) => ({
      type: "line", x0: x, x1: x, yref: "paper", y0: 0, y1: 1,
      line: { color: GUIDE, width: 1, dash: "dot" },
    })),
    annotations: marks.map(({ x, label, side }) => ({
      x: logarithmic ? Math.log10(x) : x, yref: "paper", y: 1, yanchor: "bottom",
      xanchor: side ?? "center", text: plain(label), showarrow: false,
      font: { color: GUIDE, size: 11 },
    })),
  };
}

// Plotly travels gzipped, which takes the file from 9 MB to under 3.
async function loadPlotly() {
  const packed = atob(document.getElementById("plotly").textContent);
  const bytes = new Uint8Array(packed.length);
  for (let i = 0; i < packed.length; i++) bytes[i] = packed.charCodeAt(i);
  const source = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  document.head.append(element("script", "", await new Response(source).text()));
  for (const area of undrawn.keys()) watcher.observe(area);
}

function setChartWidths(width) {
  for (const area of document.querySelectorAll(".js-plotly-plot")) {
    Plotly.relayout(area, { width, autosize: width === null });
  }
}

addEventListener("beforeprint", () => {
  for (const details of document.querySelectorAll("details")) details.open = true;
  if (window.Plotly) drawAll();
  setChartWidths(PRINT_WIDTH_PX);
});
addEventListener("afterprint", () => setChartWidths(null));
