// Numbers as people read them: binary prefixes for bytes, decimal for the rest.

const BYTE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];

// The multiple of `unit` that suits `value`, and its name.
function scaleFor(value, unit) {
  let step = 1000;
  let names = ["", "k", "M", "G", "T", "P"].map((prefix) => prefix + unit);
  if (unit === "ns") names = ["ns", "µs", "ms", "s"];
  if (unit === "B" || unit === "B/s") {
    step = 1024;
    names = BYTE_UNITS.map((name) => name + unit.slice(1));
  }
  // A rate that is shown in bits is still held in bytes.
  const base = unit === "bit/s" ? 1 / 8 : 1;
  let power = 0;
  while (Math.abs(value) >= base * step ** (power + 1) && power + 1 < names.length) power++;
  return { divisor: base * step ** power, name: names[power] };
}

function formatValue(value, unit) {
  if (value == null) return "no figure";
  const { divisor, name } = scaleFor(value, unit);
  const scaled = value / divisor;
  return `${Number(scaled.toPrecision(Math.abs(scaled) >= 100 ? 4 : 3))} ${name}`.trim();
}

// A counter's name ends in its unit, where it has one.
function formatCounter(name, value) {
  if (name.endsWith("bytes")) return formatValue(value, "B");
  if (name.endsWith("bytes_per_s")) return formatValue(value, "B/s");
  if (name.endsWith("_share")) return `${Number((100 * value).toPrecision(3))}%`;
  if (name.endsWith("_ns")) return formatValue(value, "ns");
  if (/(?<!_per)_s$/.test(name)) return formatValue(value * 1e9, "ns");
  return value.toLocaleString("en", { maximumFractionDigits: 3 });
}

const counterTitle = (name) => name.replace(/(?<!_per)_(bytes|ns|s|share)$/, "").replaceAll("_", " ");

const largest = (values) => values.reduce((a, b) => Math.max(a, b ?? a), -Infinity);
const smallest = (values) => values.reduce((a, b) => Math.min(a, b ?? a), Infinity);
const distinct = (values) => [...new Set(values)];
const ascending = (values) => distinct(values).sort((a, b) => a - b);

// A linear axis from zero in one multiple of the unit, and the function that scales values to it.
function valueAxis(values, unit) {
  const { divisor, name } = scaleFor(largest(values), unit);
  return {
    axis: { title: { text: plain(name) }, rangemode: "tozero", exponentformat: "none" },
    scale: (value) => (value == null ? null : value / divisor),
    name: plain(name),
  };
}

// A logarithmic axis in base units, whose ticks carry their own units.
function logAxis(values, unit, title) {
  const positive = values.filter((value) => value > 0);
  const [low, high] = [smallest(positive), largest(positive)];
  let ticks = [];
  if (unit === "B") {
    const stride = Math.ceil((Math.log2(high / low) + 1) / 7);
    for (let power = Math.floor(Math.log2(low)); 2 ** power <= high; power += stride) {
      ticks.push(2 ** power);
    }
  } else {
    const multiples = high / low > 300 ? [1] : high / low > 6 ? [1, 2, 5] : [1, 1.5, 2, 3, 5, 7];
    for (let power = Math.floor(Math.log10(low)); 10 ** power <= high; power++) {
      ticks.push(...multiples.map((multiple) => multiple * 10 ** power));
    }
  }
  if (ticks.filter((tick) => tick >= low && tick <= high).length < 2) ticks = distinct([low, high]);
  const ticktext = ticks.map((tick) => plain(formatValue(tick, unit)));
  return { type: "log", title: { text: plain(title) }, tickvals: ticks, ticktext };
}

// Times that span several orders of magnitude need a logarithmic axis.
function curveAxis(values, unit) {
  const steep = unit === "ns" && smallest(values) > 0 && largest(values) / smallest(values) > 20;
  if (!steep) return valueAxis(values, unit);
  return { axis: logAxis(values, unit, ""), scale: (value) => value ?? null };
}

// Plotly reads tags in any text that it draws.
function plain(text) {
  return String(text).replace(/[&<>%]/g, (character) => `&#${character.charCodeAt(0)};`);
}
