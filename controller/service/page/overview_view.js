// The first page: whether all is well, and what is running.

const EVENTS_ON_THE_FIRST_PAGE = 5;
const BAD_OUTCOMES = ["failed", "check failed", "unproven"];

const nameSome = (names) =>
  (names.length > 4 ? `${names.slice(0, 3).join(", ")} and ${names.length - 3} more` : names.join(", "));

function queueProgress({ run, live, waits_for: waits }) {
  if (waits.length) return ["Waits for ", ...spaced(waits.map(runLink))];
  if (!live) return run.status === "running" ? "Starting" : "";
  const loads = live.loads.filter((load) => load.bytes_per_s != null);
  const text = live.loads.length > 1 && loads.length ? loads.map((load) => `${load.name} ${loadRate(load)}`).join(", ")
    : `${live.label} ${live.rate == null ? live.stage : formatValue(live.rate, shownUnit(live))}`;
  return [make("progress", { value: live.progress, ariaLabel: "Progress" }), text];
}

// From zero, so that a steady figure looks steady.
function smallTrend(trend, schedule) {
  const values = trend.figure.points.map((point) => point.value);
  const heights = (values.length > 1 ? values : [values[0], values[0]]).map((value) => 22 - (20 * value) / (largest(values) || 1));
  const points = heights.map((y, place) => `${((120 * place) / (heights.length - 1)).toFixed(1)},${y.toFixed(1)}`).join(" ");
  const isWorse = Math.max(trend.worse_by, trend.latest_worse_by) >= 0.05 || trend.figure.missed.length > 0;
  const query = new URLSearchParams({ run: trend.figure.points.at(-1).run_id, label: `schedule=${schedule}` });
  return make("a", { className: `small-trend${isWorse ? " bad" : ""}`, href: `/trend?${query}`, title: trend.verdict },
    svgElement("svg", { viewBox: "0 0 120 24", "aria-hidden": "true" }, svgElement("polyline", { points })),
    `${trend.label} ${formatValue(values.at(-1), shownUnit(trend.figure))}`);
}

function troublesOf(fleet, standings) {
  const down = fleet.hosts.filter((host) => !host.up).map((host) => host.name);
  const troubles = down.length ? [[link("/fleet", `${nameSome(down)} ${down.length > 1 ? "are" : "is"} down.`)]] : [];
  for (const { schedule, trends, is_steady: isSteady } of standings) {
    const { name, last_ended: run } = schedule;
    if (run && BAD_OUTCOMES.includes(outcomeOf(run))) troubles.push([`The schedule ${name}: ${outcomeOf(run)} in `, runLink(run.id), "."]);
    else if (!isSteady) troubles.push([`The schedule ${name}, ${trends[0].label}: ${trends[0].verdict}`]);
    if (schedule.note) troubles.push([sentence(`the schedule ${name} had ${schedule.note}`)]);
  }
  return troubles;
}

function eventsTable(events) {
  const style = ({ event }) => ({ "host-up": "good", "schedule-recovered": "good" }[event] ?? (event.startsWith("figure") ? "doubt" : "bad"));
  return table(["When", "Event", "What"], events.map((event) => [
    timeOf(event.time), element("span", `badge ${style(event)}`, event.event.replace("-", " ")),
    link(event.link.replace(/^https?:\/\/[^/]*/, ""), event.text)]),
  events.map((event) => `${event.time}-${event.event}-${event.run_id}-${event.hosts[0] ?? event.text}`));
}

function showEvents(view) {
  const list = element("div");
  view.append(list);
  return keepFresh(async () => {
    const { events } = await poll("events?limit=200");
    refill(list, events.length ? eventsTable(events) : empty("Nothing has gone wrong yet."));
  });
}

const standingsTable = (standings) => table(["Schedule", "Verdict", "Last run", "Next", "Figures"],
  standings.map(({ schedule, trends }) => [
    link("/schedules", schedule.name), schedule.last_ended ? statusBadge(schedule.last_ended) : "No run yet",
    schedule.last_ended && link(`/runs/${schedule.last_ended.id}`, timeOf(schedule.last_ended.started)),
    schedule.paused ? "Paused" : timeOf(schedule.next), trends.map((trend) => smallTrend(trend, schedule.name))]),
  standings.map(({ schedule }) => `schedule-${schedule.name}`));

const queueTable = (queue, catalog) => table(["Run", "Status", "What", "By", "Since", "Progress", "Action"],
  queue.map((state) => [runLink(state.run.id), statusBadge(state.run), runTitle(state.run), state.run.owner,
    timeOf(state.run.started), queueProgress(state), cancelButton(state.run, catalog)]),
  queue.map(({ run }) => `queued-${run.id}`));

function showOverview(view, catalog) {
  const [health, scheduled, now, news, recent] = Array.from({ length: 5 }, () => element("div"));
  view.append(health, scheduled, now, news, recent);
  const titled = (title, rows, content) => (rows.length ? [element("h2", "", title), content(rows)] : []);
  return keepFresh(async () => {
    const [fleet, history, { schedules }, { events }] = await Promise.all(
      ["fleet", "runs?limit=120", "overview", `events?limit=${EVENTS_ON_THE_FIRST_PAGE}`].map(poll));
    const running = fleet.queue.filter(({ run }) => run.status === "running").length;
    const free = fleet.hosts.filter((host) => host.up && !host.run_id).length;
    const troubles = troublesOf(fleet, schedules);
    refill(health, ...troubles.map((parts) => element("p", "notice bad", ...parts)), hostFileNotice(fleet),
      troubles.length === 0 && !fleet.hosts_error && element("p", "notice good", "All is well."),
      element("div", "cards", card("Running", `${running}`), card("Queued", `${fleet.queue.length - running}`),
        card("Free hosts", `${free} of ${fleet.hosts.length}`)));
    refill(scheduled, ...titled("Schedules", schedules, standingsTable));
    refill(now, element("h2", "", "Queue"), fleet.queue.length ? queueTable(fleet.queue, catalog)
      : empty("Nothing is running or queued. ", catalog.read_only ? "" : link("/new", "Start a run.")));
    refill(news, ...titled("Latest events", events, eventsTable));
    const ended = history.runs.filter(({ status }) => status !== "queued" && status !== "running");
    refill(recent, ...titled("Ended lately", ended.slice(0, 5), runsTable));
  });
}
