// The plans that run at set times.

function scheduleButtons({ name, paused }) {
  const button = (text, className, action) => Object.assign(actionButton(text, className, action),
    { id: `${text.split(" ")[0].toLowerCase()}-${name}`, ariaLabel: `${text}: the schedule ${name}` });
  return spaced([
    button("Run now", "", () => api("schedules", { name, action: "run" })),
    button(paused ? "Resume" : "Pause", "", () => api("schedules", { name, action: paused ? "resume" : "pause" })),
    button("Edit", "", () => goTo(`/new?${new URLSearchParams({ schedule: name })}`)),
    button("Remove", "danger", () => confirm(`Remove the schedule ${name}?`) && api("schedules", { name }))]);
}

// A line for each test, as it would be typed.
const planLines = ({ tests, checks }) => [
  ...tests.map((test) => [test.family, ...test.targets,
    ...Object.entries(test.options).sort().map(([name, value]) => (value === "true" ? `--${name}` : `--${name} ${value}`))].join(" ")),
  ...checks.map((check) => `check ${check.test} ${check.condition} ${check.limit}`),
].map((line) => element("code", "plan-line", line));

function showSchedules(view, catalog) {
  const list = element("div");
  view.append(list);
  return keepFresh(async () => {
    const { schedules, time_zone: zone } = await poll("schedules");
    refill(list, schedules.length === 0
      ? empty("There are no schedules. ", ...catalog.read_only ? [] : ["Make one from the dry run of a ", link("/new", "new run"), "."])
      : table(["Name", "When", "Next", "Plan", "By", "Last run", "Note", "Action"], schedules.map((entry) => [
        link(`/runs?${new URLSearchParams({ label: `schedule=${entry.name}` })}`, entry.name), `${entry.when} (${zone})`,
        entry.paused ? "Paused" : timeOf(entry.next), planLines(entry.submission.plan), entry.owner,
        entry.last_ended && [runLink(entry.last_ended.id), " ", statusBadge(entry.last_ended)],
        { text: entry.note, style: "doubt" }, !catalog.read_only && scheduleButtons(entry)]),
      schedules.map((entry) => entry.name)));
  });
}
