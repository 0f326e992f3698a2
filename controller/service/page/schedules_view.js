// The plans that run at set times.

function removeButton(name) {
  const button = actionButton("Remove", "danger", () => confirm(`Remove the schedule ${name}?`) && api("schedules", { name }));
  return Object.assign(button, { id: `remove-${name}`, ariaLabel: `Remove the schedule ${name}` });
}

function showSchedules(view, catalog) {
  const list = element("div");
  view.append(list);
  return keepFresh(async () => {
    const { schedules } = await api("schedules");
    refill(list, schedules.length === 0
      ? empty("There are no schedules. ", ...catalog.read_only ? [] : ["Make one from the dry run of a ", link("/new", "new run"), "."])
      : table(["Name", "When", "Next", "By", "Last run", "Note", "Action"], schedules.map((entry) => [
        link(`/runs?${new URLSearchParams({ label: `schedule=${entry.name}` })}`, entry.name), entry.when,
        timeOf(entry.next), entry.owner, entry.last_run_id && runLink(entry.last_run_id),
        { text: entry.note, style: "doubt" }, !catalog.read_only && removeButton(entry.name)])));
  });
}
