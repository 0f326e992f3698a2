// What the views are made of. Every string becomes text, never markup.

const POLL_MS = 1000;
// A service that takes longer than this over a poll is hanging.
const POLL_LIMIT_MS = 5000;

// The service's messages are written for a terminal, where an option is a flag.
const inPageWords = (message) => message
  .replace("see 'lockstep runs'", "see the history").replace("see 'lockstep schedule'", "see the schedules")
  .replace(/; see 'lockstep [^']*'/, "").replace(/(?<=^|[ (])--(?!allow|server|names)([a-z][a-z-]*)/g, "'$1'");

// The reply's JSON. With a body it is a POST. Throws the service's own words.
async function api(path, body, limitMs = 60000) {
  const options = body === undefined ? {} : { method: "POST", body: JSON.stringify(body) };
  const unanswered = () => { throw new Error("the service does not answer; check that it is running"); };
  const reply = await fetch(`/api/${path}`, { ...options, signal: AbortSignal.timeout(limitMs) }).catch(unanswered);
  if (reply.status === 401) location.reload();
  const data = await reply.json().catch(unanswered);
  if (!reply.ok) throw Object.assign(new Error(inPageWords(data.error)), { status: reply.status });
  return data;
}

const poll = (path) => api(path, undefined, POLL_LIMIT_MS);

// It never settles, so the button that led here stays off while the next view loads.
const goTo = (url) => new Promise(() => location.assign(url));
addEventListener("pageshow", (event) => event.persisted && location.reload());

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

// What is on the page is then old, and is dimmed.
function showTrouble(error) {
  const banner = document.getElementById("trouble");
  banner.hidden = !error;
  banner.textContent = error ? sentence(error.message) : "";
  document.body.classList.toggle("stale", Boolean(error));
}

// Beneath the control that caused it, until the user does something else.
function complainAt(control, error) {
  const notice = Object.assign(errorNotice(error), { id: "complaint" });
  notice.style.top = `${scrollY + control.getBoundingClientRect().bottom}px`;
  notice.style.left = `${Math.max(8, Math.min(control.getBoundingClientRect().left, innerWidth - 368))}px`;
  document.getElementById("complaint")?.remove();
  document.body.append(notice);
  notice.scrollIntoView({ block: "nearest" });
}
addEventListener("input", () => document.getElementById("complaint")?.remove(), true);
addEventListener("click", ({ detail }) => detail > 1 || document.getElementById("complaint")?.remove(), true);

// In the user's zone, and in the form that the search takes.
function timeOf(text) {
  if (!text) return "";
  const time = new Date(text);
  const local = new Date(time.getTime() - time.getTimezoneOffset() * 60000);
  return make("time", { dateTime: text, title: text }, local.toISOString().slice(0, 16).replace("T", " "));
}

function formatSeconds(seconds) {
  if (seconds < 100) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  return seconds < 6000 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

// A network's rate is shown in bits.
const shownUnit = ({ test, unit }) => (unit === "B/s" && test.startsWith("net.") ? "bit/s" : unit);

function outcomeOf(run) {
  if (run.cancelled_by) return "cancelled";
  if (run.status !== "ok" || !run.verdict) return run.status;
  return { pass: "passed", fail: "check failed" }[run.verdict] ?? run.verdict;
}

function statusBadge(run) {
  const outcome = outcomeOf(run);
  const styles = { ok: "good", passed: "good", running: "live", queued: "", cancelled: "doubt", interrupted: "doubt" };
  return element("span", `badge ${styles[outcome] ?? "bad"}`, run.cancelled_by ? `cancelled by ${run.cancelled_by}` : outcome);
}

const loadRate = (load) => formatValue(load.unit === "B/s" ? load.bytes_per_s : load.ops_per_s, shownUnit(load));

// With commas between them, or with spaces, as the page prints them.
function labelsIn(text) {
  const pairs = text.split(/,(?=\s*[\w.-]+\s*=)|(?<!=\s*)\s(?=[\w.-]+=)/).filter((pair) => pair.trim());
  return Object.fromEntries(pairs.map((pair) => {
    const sign = pair.indexOf("=");
    if (sign < 0) throw new Error(`the label '${pair.trim()}' has no value; write it as filer=a`);
    return [pair.slice(0, sign).trim(), pair.slice(sign + 1).trim()];
  }));
}

const labelsText = (labels) => Object.entries(labels).sort().map((pair) => pair.join("=")).join(", ");

const labelBadges = (labels) => spaced(Object.entries(labels).sort().map(([name, value]) =>
  element("span", "badge plain", `${name}=${value}`)));

const runTitle = (run) => run.title || run.command.replace(/^\S*lockstep /, "")
  .replace(/ --(server|key|label) ('[^']*'|\S+)| --(detach|insecure)/g, "") ||
  run.tests.join(", ") || "A plan";

// A cell is a node, a text, a list of those, or {text, style}. `keys` tell the rows apart in a redraw.
function table(headers, rows, keys = []) {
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
    element("tbody", "", ...body.map((cells, row) => make("tr", keys[row] ? { id: `row-${keys[row]}` } : {}, ...kept(cells))))));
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
  button.onclick = async (event) => {
    // The second click of two may fall on a button that has only just come under the pointer.
    if (event.detail > 1) return;
    button.disabled = true;
    try {
      await action();
    } catch (error) {
      complainAt(button, error);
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
