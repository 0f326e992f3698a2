// The history.

const RUNS_IN_A_PAGE = 25;

function runsTable(runs, tickOf = undefined) {
  return table(["Choose", "Run", "Status", "What", "Labels", "By", "Started", "Took"], runs.map((run) => [
    tickOf?.(run), runLink(run.id), statusBadge(run),
    [runTitle(run), !run.targets.every((target) => runTitle(run).includes(target)) && element("div", "faint", nameSome(run.targets))],
    spaced([...run.baselines.map((name) => element("span", "badge live", `baseline ${name}`)),
      ...labelBadges(run.labels)]),
    run.owner, timeOf(run.started),
    { text: run.elapsed_s ? formatSeconds(run.elapsed_s) : "", style: "number" }]), runs.map((run) => run.id));
}

const filterFields = () => [
  field("Search", queryInput("search", { type: "search", placeholder: "Test, host, verdict, 2026-03-14" })),
  field("Labels", queryInput("label", { placeholder: "filer=a" }))];

// The view's URL, as the API takes it.
function filterQuery(more = {}) {
  const query = new URLSearchParams({ ...Object.fromEntries(new URLSearchParams(location.search)), ...more });
  query.set("label", labelsText(labelsIn(new URLSearchParams(location.search).getAll("label").join(","))));
  query.set("zone", Intl.DateTimeFormat().resolvedOptions().timeZone);
  return query;
}

function pageLink(text, offset) {
  const query = new URLSearchParams(location.search);
  query.set("offset", `${offset}`);
  return make("a", { href: `/runs?${query}`, className: "button" }, text);
}

async function showRuns(view, catalog) {
  view.append(make("form", { className: "row", role: "search" }, ...filterFields(), make("button", {}, "Search")));
  const offset = Math.max(0, Number(parameter("offset")) || 0);
  const { runs, total } = await api(`runs?${filterQuery({ offset, limit: RUNS_IN_A_PAGE })}`);
  if (runs.length === 0) {
    view.append(location.search ? empty("No run matches. ", link("/runs", "See them all."))
      : empty("No runs are kept yet. ", catalog.read_only ? "" : link("/new", "Start one.")));
    return;
  }
  const chosen = () => [...view.querySelectorAll("input:checked")].map((tick) => tick.value);
  const compare = actionButton("Compare the two chosen", "", () => {
    const [newer, older] = chosen();
    location.assign(`/compare?${new URLSearchParams({ old: older, new: newer })}`);
  });
  compare.disabled = true;
  const tickOf = (run) => run.figures > 0 && make("input", {
    type: "checkbox", value: run.id, ariaLabel: `Choose run ${run.id}`,
    onchange: () => { compare.disabled = chosen().length !== 2; },
  });
  view.append(runsTable(runs, tickOf), make("div", { className: "row" }, compare,
    offset > 0 && pageLink("Newer", Math.max(0, offset - RUNS_IN_A_PAGE)),
    offset + runs.length < total && pageLink("Older", offset + RUNS_IN_A_PAGE)),
  element("p", "faint", `${offset + 1} to ${offset + runs.length} of ${counted(total, "run")}`));
}
