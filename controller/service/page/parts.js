// What the views are made of. Every string becomes text, never markup.

const POLL_MS = 1000;

// The reply's JSON. With a body it is a POST. Throws the service's own words.
async function api(path, body) {
  const options = body === undefined ? {} : { method: "POST", body: JSON.stringify(body) };
  const reply = await fetch(`/api/${path}`, options).catch(() => {
    throw new Error("the service does not answer; check that it is running");
  });
  if (reply.status === 401) location.reload();
  const data = await reply.json();
  if (!reply.ok) throw Object.assign(new Error(data.error), { status: reply.status });
  return data;
}

// Posts something that has a name, and asks before it replaces another. False if the user declines.
async function postNamed(path, body) {
  try {
    await api(path, body);
  } catch (error) {
    if (error.status !== 409) throw error;
    if (!confirm(`${sentence(error.message.split(";")[0])} Replace it?`)) return false;
    await api(path, { ...body, replace: true });
  }
  return true;
}

function make(tag, properties, ...children) {
  return Object.assign(element(tag, "", ...children.filter((child) => child)), properties);
}

const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1) + (/[.?]$/.test(text) ? "" : ".");
const link = (href, ...children) => make("a", { href }, ...children);
const runLink = (id) => make("a", { href: `/runs/${encodeURIComponent(id)}`, className: "id" }, id);
const empty = (...children) => element("p", "empty", ...children);
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const spaced = (nodes) => nodes.flatMap((node, index) => (index ? [" ", node] : [node]));
const parameter = (name) => new URLSearchParams(location.search).get(name) ?? "";
const card = (name, figure) =>
  element("div", "card", element("span", "faint", name), element("span", "figure", figure));

function errorNotice(error) {
  return make("p", { className: "notice bad", role: "alert" }, sentence(error.message));
}

function showTrouble(error) {
  const banner = document.getElementById("trouble");
  banner.hidden = !error;
  banner.textContent = error ? sentence(error.message) : "";
}

function timeOf(text) {
  if (!text) return "";
  const shown = new Date(text).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
  return make("time", { dateTime: text, title: text }, shown);
}

function formatSeconds(seconds) {
  if (seconds < 100) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  return seconds < 6000 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

// A network's rate is shown in bits.
const shownUnit = ({ test, unit }) => (unit === "B/s" && test.startsWith("net.") ? "bit/s" : unit);

function statusBadge(run) {
  if (run.status === "ok" && run.failed_checks) return element("span", "badge bad", "check failed");
  const style = { ok: "good", running: "live", queued: "", interrupted: "doubt" }[run.status] ?? "bad";
  return element("span", `badge ${style}`, run.status);
}

const labelBadges = (labels) => spaced(Object.entries(labels).sort().map(([name, value]) =>
  element("span", "badge plain", `${name}=${value}`)));

const runTitle = (run) => run.title || run.command.replace(/^\S*lockstep /, "")
  .replace(/ --(server|key|label) ('[^']*'|\S+)| --(detach|insecure)/g, "") ||
  run.tests.join(", ") || "A plan";

// A cell is a node, a text, a list of those, or {text, style}.
function table(headers, rows) {
  const cellOf = (content, column) => {
    const cell = content?.style !== undefined && !(content instanceof Node)
      ? make("td", { className: content.style }, content.text) : make("td", {}, ...[content].flat());
    cell.dataset.column = headers[column];
    return cell;
  };
  const body = rows.map((row) => row.map(cellOf));
  const used = headers.map((_, column) => body.some((cells) => cells[column].hasChildNodes()));
  const kept = (cells) => cells.filter((_, column) => used[column]);
  const head = headers.map((text, column) => make("th", {
    scope: "col", className: body[0]?.[column].classList.contains("number") ? "number" : "",
  }, text));
  return element("div", "scroll", element("table", "list",
    element("thead", "", element("tr", "", ...kept(head))),
    element("tbody", "", ...body.map((cells) => element("tr", "", ...kept(cells))))));
}

function field(name, control, help = "") {
  const note = help && element("small", "faint", help);
  const isTick = control.type === "checkbox" || control.type === "radio";
  return isTick ? make("label", { className: "tick" }, control, name, note)
    : make("label", {}, name, control, note);
}

// An input that the view's URL holds.
const queryInput = (name, properties = {}) =>
  make("input", { name, value: parameter(name), ...properties });

function actionButton(text, className, action) {
  const button = make("button", { type: "button", className }, text);
  button.onclick = async () => {
    button.disabled = true;
    try {
      await action();
    } catch (error) {
      button.after(errorNotice(error));
    }
    button.disabled = false;
  };
  return button;
}

function cancelButton(run, catalog) {
  if (catalog.read_only) return "";
  const button = actionButton("Cancel", "danger", async () => {
    const isOwn = run.owner === catalog.user;
    if (isOwn || confirm(`Cancel this run of ${run.owner}?`)) await api(`runs/${run.id}/cancel`, {});
  });
  button.id = `cancel-${run.id}`;
  button.ariaLabel = `Cancel run ${run.id}`;
  return button;
}

// Redraws only what has changed, and leaves the keyboard's focus where it was.
function refill(container, ...children) {
  const fresh = make("div", {}, ...children);
  const same = fresh.childNodes.length === container.childNodes.length &&
    [...fresh.childNodes].every((node, index) => node.isEqualNode(container.childNodes[index]));
  if (same) return;
  const stops = () => [...container.querySelectorAll("a, button")];
  const key = (stop) => stop?.id || stop?.href;
  const focused = container.contains(document.activeElement) && key(document.activeElement);
  container.replaceChildren(...fresh.childNodes);
  if (focused) stops().find((stop) => key(stop) === focused)?.focus({ preventScroll: true });
}

// Calls `update` now, and then every second until it gives false.
async function keepFresh(update) {
  const again = async () => {
    try {
      if (!document.hidden && await update() === false) return;
      showTrouble(null);
    } catch (error) {
      showTrouble(error);
    }
    setTimeout(again, POLL_MS);
  };
  if (await update() !== false) setTimeout(again, POLL_MS);
}

// Plotly is large, so only the views with charts ask for it.
function loadCharts() {
  return new Promise((resolve, reject) => {
    if (window.Plotly) resolve(undefined);
    else document.head.append(make("script", {
      src: "/assets/plotly.js", onload: resolve,
      onerror: () => reject(new Error("the charts could not be loaded; load the page again")),
    }));
  });
}

function setHeading(view, text) {
  document.title = `${text} · Lockstep`;
  view.querySelector("h1").textContent = text;
}
