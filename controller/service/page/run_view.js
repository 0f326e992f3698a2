// One run: its place in the queue, then its live figures, then its report.

const DOWNLOADS = { json: "JSON", html: "HTML", xlsx: "Excel", csv: "CSV", "host-csv": "CSV by host", junit: "JUnit" };
const MOST_LIVE_HOSTS = 32;

const editLink = (run, catalog) => !catalog.read_only && run.status !== "unreadable" &&
  make("a", { className: "button", id: "edit", href: `/new?${new URLSearchParams({ run: run.id })}` }, "Edit and run again");

function runFacts(run) {
  return make("p", {}, statusBadge(run), " ", element("span", "id", run.id), " · ", timeOf(run.started),
    ` · ${counted(run.hosts, "host")}`, run.owner && ` · by ${run.owner}`, " ", ...labelBadges(run.labels),
    ...run.baselines.flatMap((name) => [" ", element("span", "badge live", `baseline ${name}`)]));
}

function liveCards(live) {
  const latency = (value) => (value ? formatValue(value, "ns") : "–");
  const left = card("Left in this phase", live.seconds_left == null ? "–" : formatSeconds(live.seconds_left));
  if (live.loads.length > 1) {
    return element("div", "cards", ...live.loads.map((load) =>
      card(`${load.name}, p99 ${latency(load.p99_ns)}`, load.bytes_per_s == null ? "–" : loadRate(load))), left);
  }
  return element("div", "cards",
    card("Rate", live.rate == null ? "–" : formatValue(live.rate, shownUnit(live))),
    card("Median latency", latency(live.loads[0]?.p50_ns)), card("p99 latency", latency(live.loads[0]?.p99_ns)), left);
}

function livePaths(live) {
  const hosts = [...live.hosts].sort((a, b) => (b.loss_share ?? 1) - (a.loss_share ?? 1)).slice(0, MOST_LIVE_HOSTS);
  const number = (value, text) => ({ text: value == null ? "–" : text(value), style: "number" });
  return [element("h2", "", "Hosts"), table(["Host", "Probes lost", "Round trip"], hosts.map((host) => [
    host.name, number(host.loss_share, (share) => `${(100 * share).toFixed(0)}%`), number(host.round_trip_ns, (ns) => formatValue(ns, "ns"))]))];
}

function liveHosts(live) {
  if (live.hosts.some((host) => host.loss_share != null)) return livePaths(live);
  const hosts = [...live.hosts].sort((a, b) => b.silent_s - a.silent_s || b.stalled_s - a.stalled_s || a.rate - b.rate).slice(0, MOST_LIVE_HOSTS);
  if (hosts.length === live.hosts.length) hosts.sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
  const fastest = largest(live.hosts.map((host) => host.rate)) || 1;
  const stateOf = (host) => {
    if (host.silent_s > 0) return { text: `silent for ${formatSeconds(host.silent_s)}`, style: "bad" };
    return host.stalled_s >= 1 ? { text: `stalled for ${formatSeconds(host.stalled_s)}`, style: "bad" } : live.stage || live.label;
  };
  return hosts.length === 0 ? [] : [
    element("h2", "", hosts.length < live.hosts.length ? "The slowest hosts" : "Hosts"),
    table(["Host", "Rate", "Of the fastest", "State"], hosts.map((host) => [
      host.name, { text: host.silent_s > 0 ? "–" : formatValue(host.rate, shownUnit(live)), style: "number" },
      make("progress", { value: host.rate / fastest, ariaLabel: "Share of the fastest host's rate" }), stateOf(host)]))];
}

// Tests that run together each have a sample of their own.
const samplesByTest = (samples) => samples.flatMap((sample) => (sample.loads.length < 2 ? [sample]
  : sample.loads.map((load) => ({
    ...load, label: load.name, elapsed_s: sample.elapsed_s, loads: [load],
    rate: load.unit === "B/s" ? load.bytes_per_s : load.ops_per_s,
  }))));

// A line for each phase. Phases in another unit than the latest are left out.
function liveCharts(samples) {
  const unit = shownUnit(samples.at(-1));
  const alike = samples.filter((sample) => shownUnit(sample) === unit);
  const chart = (kind, title, valueOf, valueUnit) => {
    const y = valueAxis([0, ...alike.map(valueOf)], valueUnit);
    const traces = distinct(alike.map((sample) => sample.label)).map((label) => {
      const own = alike.filter((sample) => sample.label === label);
      return {
        name: plain(label), mode: "lines+markers", marker: { size: 4 },
        x: own.map((sample) => sample.elapsed_s), y: own.map((sample) => y.scale(valueOf(sample))),
      };
    });
    return { kind, title, traces, layout: { showlegend: true, xaxis: { title: { text: "seconds" } }, yaxis: y.axis } };
  };
  return [chart("rate", "Rate", (sample) => sample.rate, unit),
    chart("latency", "p99 latency", (sample) => sample.loads[0]?.p99_ns || null, "ns")];
}

function redrawCharts(container, charts) {
  if (!container.hasChildNodes()) container.append(...charts.map(figureOf));
  container.querySelectorAll(".chart").forEach((area, index) => {
    undrawn.set(area, charts[index]);
    draw(area);
  });
}

function baselineForm(run) {
  const name = make("input", { name: "baseline", required: true, placeholder: "accepted" });
  const form = make("form", { className: "row" }, field("Name it as a baseline", name), make("button", {}, "Set baseline"));
  form.onsubmit = (event) => {
    event.preventDefault();
    postNamed("baselines", { name: name.value.trim(), run: run.id })
      .then((set) => set && location.reload(), (error) => complainAt(name, error));
  };
  return form;
}

// The frame shows what the downloads hold, so that a redacted copy can be read before it is sent.
function downloads(run, base, frame) {
  const download = (text, name, ending) =>
    make("a", { className: "button", href: `${base}/${name}`, download: `lockstep-${run.id}.${ending}` }, text);
  const reports = Object.entries(DOWNLOADS).map(([format, text]) =>
    download(text, `report.${format}`, format === "junit" ? "xml" : format.replace("-", ".")));
  const series = run.exit_status != null && run.figures > 0 && download("Series", "series.csv", "series.csv");
  const redact = make("input", { type: "checkbox", name: "redact", autocomplete: "off" });
  const hint = make("p", { className: "notice", hidden: true },
    "The report below is the redacted copy, and the downloads hold nothing more than its figures and settings.");
  redact.onchange = () => {
    const query = redact.checked ? "?redact=true" : "";
    for (const report of reports) {
      report.search = query;
      report.download = report.download.replace(/^[^.]*/, `lockstep-${run.id}${redact.checked ? "-redacted" : ""}`);
    }
    if (series) series.hidden = redact.checked;
    hint.hidden = !redact.checked;
    frame.hidden = run.figures === 0 && !redact.checked;
    frame.src = `${base}/report.html${query}`;
  };
  return make("div", {}, make("div", { className: "row centred", role: "group", ariaLabel: "Downloads" },
    ...reports, series, field("Without names and paths", redact)), hint);
}

// A frame is printed only as tall as it is, so its report says how tall it is on paper.
function reportFrame(run, base) {
  const frame = make("iframe", run.figures > 0 ? { title: "Report", src: `${base}/report.html` } : { title: "Report", hidden: true });
  addEventListener("message", ({ source, data }) => {
    if (source === frame.contentWindow) frame.style.setProperty("--printed-height", `${Number(data.printedHeight)}px`);
  });
  return frame;
}

function endedRun(run, unsavedBecause, catalog) {
  const base = `/api/runs/${encodeURIComponent(run.id)}`;
  const action = (text, path, query) =>
    make("a", { className: "button", href: `${path}?${new URLSearchParams(query)}` }, text);
  const frame = reportFrame(run, base);
  return [
    run.error && element("p", run.status === "interrupted" ? "notice doubt" : "notice bad", sentence(run.error)),
    unsavedBecause && element("p", "notice bad",
      sentence(`this result is only in the service's memory, so download it now: ${unsavedBecause}`)),
    run.status !== "unreadable" && downloads(run, base, frame),
    make("div", { className: "row" }, run.figures > 0 && action("Compare…", "/compare", { new: run.id }),
      run.figures > 0 && action("Trend", "/trend", run.status === "ok" ? { run: run.id } : { test: run.tests[0] }),
      run.figures > 0 && actionButton("Print", "", () => frame.contentWindow.postMessage("print", "*")),
      editLink(run, catalog)),
    run.figures === 0 && run.command && element("pre", "", run.command),
    run.figures === 0 && empty("This run has no figures."),
    frame,
    run.status === "ok" && !catalog.read_only && baselineForm(run)];
}

function showRun(view, catalog) {
  const [facts, state, charts, hosts] = [element("div"), element("div"), element("div", "charts"), element("div")];
  view.append(facts, state, charts, hosts);
  let path = `runs/${location.pathname.split("/")[2]}/state`;
  return keepFresh(async () => {
    const { run, ended, live, samples, waits_for: waits, unsaved_because: unsavedBecause } = await poll(path);
    path = `runs/${encodeURIComponent(run.id)}/state`;
    setHeading(view, runTitle(run));
    refill(facts, runFacts(run), !ended && make("div", { className: "row" }, cancelButton(run, catalog), editLink(run, catalog)));
    if (ended) {
      discardCharts(charts);
      refill(hosts);
      state.replaceChildren(...endedRun(run, unsavedBecause, catalog).filter(Boolean));
    } else if (live) {
      const step = live.steps ? `Step ${live.step + 1} of ${live.steps}: ` : "";
      refill(state, element("p", "", step + [live.label, live.stage].filter(Boolean).join(", ")),
        make("progress", { value: live.progress, ariaLabel: "Progress of the run" }), liveCards(live));
      refill(hosts, ...liveHosts(live));
      if (samples.length) await loadCharts().then(() => redrawCharts(charts, liveCharts(samplesByTest(samples))));
    } else {
      refill(state, waits.length ? empty("It shares a host or a target with ", ...spaced(waits.map(runLink)),
        ", and waits its turn.") : empty("Starting."));
    }
    return !ended;
  });
}
