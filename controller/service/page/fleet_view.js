// The queue, and the hosts.

const MOST_HOSTS_SHOWN = 500;

function queueProgress({ run, live, waits_for: waits }) {
  if (waits.length) return ["Waits for ", ...spaced(waits.map(runLink))];
  if (!live) return run.status === "running" ? "Starting" : "";
  const rate = live.rate == null ? live.stage : formatValue(live.rate, shownUnit(live));
  return [make("progress", { value: live.progress, ariaLabel: "Progress" }), `${live.label} ${rate}`];
}

function showQueue(view, catalog) {
  const [now, recent] = [element("div"), element("div")];
  view.append(now, recent);
  return keepFresh(async () => {
    const [fleet, history] = await Promise.all([api("fleet"), api("runs?limit=120")]);
    const running = fleet.queue.filter(({ run }) => run.status === "running").length;
    const free = fleet.hosts.filter((host) => !host.run_id).length;
    refill(now,
      element("div", "cards", card("Running", `${running}`), card("Queued", `${fleet.queue.length - running}`),
        card("Free hosts", `${free} of ${fleet.hosts.length}`)),
      fleet.queue.length === 0
        ? empty("Nothing is running or queued. ", catalog.read_only ? "" : link("/new", "Start a run."))
        : table(["Run", "Status", "What", "By", "Since", "Progress", "Action"], fleet.queue.map((state) => [
          runLink(state.run.id), statusBadge(state.run), runTitle(state.run), state.run.owner,
          timeOf(state.run.started), queueProgress(state), cancelButton(state.run, catalog)])));
    const ended = history.runs.filter(({ status }) => status !== "queued" && status !== "running");
    refill(recent, ...ended.length ? [element("h2", "", "Ended lately"), runsTable(ended.slice(0, 5))] : []);
  });
}

function showFleet(view) {
  const hosts = element("div");
  view.append(make("form", { className: "row", role: "search" },
    field("Name or label", queryInput("search", { type: "search" })), make("button", {}, "Find")), hosts);
  return keepFresh(async () => {
    const found = (await api("fleet")).hosts.filter(({ name, labels }) =>
      [name, ...Object.entries(labels).map((pair) => pair.join("="))]
        .some((text) => text.toLowerCase().includes(parameter("search").trim().toLowerCase())));
    const rows = found.slice(0, MOST_HOSTS_SHOWN).map((host) => [
      host.name, element("span", host.run_id ? "badge live" : "badge good", host.run_id ? "held" : "free"),
      host.run_id && runLink(host.run_id), host.owner, labelBadges(host.labels),
      { text: host.error, style: "bad" }]);
    refill(hosts,
      rows.length ? table(["Host", "State", "Run", "By", "Labels", "In its last run"], rows) : empty("No host matches."),
      found.length > rows.length && element("p", "faint", `And ${found.length - rows.length} more; search for them.`));
  });
}
