// Two runs, side by side.

function runSuggestions(runs) {
  const usable = runs.filter((run) => run.figures > 0);
  return make("datalist", { id: "known-runs" },
    ...usable.flatMap((run) => run.baselines.map((name) => new Option("baseline", name))),
    ...usable.map((run) => new Option(`${run.started} ${runTitle(run)}`, run.id)));
}

function runField(title, name) {
  const input = queryInput(name, { required: true, placeholder: "An id, or a baseline" });
  input.setAttribute("list", "known-runs");
  return field(title, input);
}

async function showComparison(view) {
  view.append(element("form", "row", runField("Old run", "old"), runField("New run", "new"),
    field("Fail if worse by", queryInput("fail-below", { placeholder: "10%" })),
    make("button", {}, "Compare"), runSuggestions((await api("runs?limit=100")).runs)));
  if (!parameter("old") || !parameter("new")) {
    view.append(empty("Name two runs, or choose them in the ", link("/runs", "history"), "."));
    return;
  }
  const { before, after, conclusions, tables } = await api(`compare${location.search}`);
  view.append(...conclusions.map(({ text, style }) => element("p", style, text)),
    ...tables.flatMap(({ title, headers, rows }) =>
      [element("h2", "", title), table(headers, rows.map((row) => row.cells))]),
    element("h2", "", "The old run, and the new"), runsTable([before, after]));
}
