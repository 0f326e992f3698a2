// The runs that have been named.

function showBaselines(view, catalog) {
  const list = element("div");
  view.append(list);
  const removeButton = (name) => Object.assign(
    actionButton("Remove", "danger", () => confirm(`Remove the baseline ${name}? Its run stays.`) && api("baselines", { name })),
    { id: `remove-${name}`, ariaLabel: `Remove the baseline ${name}` });
  return keepFresh(async () => {
    const { runs } = await poll("runs?baselines=true&limit=1000");
    const named = runs.flatMap((run) => run.baselines.map((name) => ({ name, run })));
    refill(list, named.length === 0 ? empty("There are no baselines. Name one on the page of a run.")
      : table(["Name", "Run", "Status", "What", "Started", "Action"], named.map(({ name, run }) => [
        link(`/compare?${new URLSearchParams({ old: name })}`, name), runLink(run.id), statusBadge(run), runTitle(run),
        timeOf(run.started), !catalog.read_only && removeButton(name)]), named.map(({ name }) => name)));
  });
}
