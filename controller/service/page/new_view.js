// The form that starts a run. Nothing starts before its dry run has been shown.

const PLAN_EXAMPLE = '[[test]]\nfamily = "disk"\ntarget = "/mnt/filer"\nsize = "1g"';

const chooser = (name, entries) =>
  make("select", { name }, ...entries.map((entry) => new Option(entry.name)));

function optionField(option) {
  const control = make("input", option.is_flag ? { type: "checkbox" } : { placeholder: option.fallback });
  control.name = `option:${option.name}`;
  return field(option.name, control, [option.help, option.choices.join(", ")].filter(Boolean).join(": "));
}

const targetField = (required, help = "A directory on the hosts, or an nfs:// URL") =>
  field("Target", make("input", { name: "target", required, placeholder: "/mnt/filer" }), help);

// A menu, and beneath it the fields of the entry that is chosen.
function chosenEntry(title, name, entries, fieldsOf) {
  const menu = chooser(name, entries);
  const details = element("div");
  const show = () => {
    const entry = entries[menu.selectedIndex];
    if (!entry) return;
    details.replaceChildren(element("p", "faint", sentence(entry.summary)), ...fieldsOf(entry));
  };
  menu.onchange = show;
  show();
  return [element("div", "fields", field(title, menu)), details];
}

function testFields(family) {
  const usual = family.options.filter((option) => option.is_usual);
  const rest = family.options.filter((option) => !option.is_usual);
  const groups = [...new Set(rest.map((option) => option.group))].map((group) =>
    element("details", "", element("summary", "", group),
      element("div", "fields", ...rest.filter((option) => option.group === group).map(optionField))));
  return [make("div", { className: "fields" }, family.takes_target && targetField(family.needs_target), ...usual.map(optionField)),
    groups.length ? element("details", "", element("summary", "", "More options"), element("div", "groups", ...groups)) : ""];
}

function profileFields(profile) {
  return [make("div", { className: "fields" }, profile.takes_target && targetField(profile.needs_target),
    ...profile.options.map(optionField))];
}

function planFields() {
  const text = field("Plan", make("textarea", {
    name: "plan_text", rows: 12, required: true, spellcheck: false, placeholder: PLAN_EXAMPLE,
  }), "TOML or JSON, as for 'lockstep run'. Submit a fio job with 'lockstep fio JOB --server'");
  text.className = "whole";
  return [element("div", "fields", text, targetField(false, "In place of the plan's own"))];
}

function labelsIn(text) {
  const pairs = text.split(/,(?=\s*[\w.-]+\s*=)/).filter((pair) => pair.trim());
  return Object.fromEntries(pairs.map((pair) => {
    const sign = pair.indexOf("=");
    if (sign < 0) throw new Error(`the label '${pair.trim()}' has no value; write it as filer=a`);
    return [pair.slice(0, sign).trim(), pair.slice(sign + 1).trim()];
  }));
}

function runFormOf(form) {
  const given = new Map([...new FormData(form)].map(([name, value]) => [name, `${value}`]));
  const text = (name) => given.get(name)?.trim() ?? "";
  const targets = text("target") ? [text("target")] : [];
  const common = { hosts: text("hosts"), title: text("title"), labels: labelsIn(text("labels")) };
  if (given.has("plan_text")) return { ...common, plan_text: given.get("plan_text"), targets };
  const options = Object.fromEntries([...given.keys()].filter((name) => name.startsWith("option:") && text(name))
    .map((name) => [name.slice("option:".length), form.elements[name].type === "checkbox" ? "true" : text(name)]));
  if (given.has("profile")) return { ...common, profile: text("profile"), profile_options: options, targets };
  return { ...common, plan: { tests: [{ family: text("family"), targets, options }] } };
}

function scheduleFields(submission) {
  const name = make("input", { name: "schedule", placeholder: "filer" });
  const when = make("input", { name: "when", value: "nightly 02:00" });
  const save = actionButton("Schedule it", "", async () => {
    if (!name.value.trim() || !when.value.trim()) throw new Error("give the schedule a name and a time");
    if (await postNamed("schedules", { name: name.value.trim(), when: when.value, submission })) location.assign("/schedules");
  });
  return element("details", "", element("summary", "", "Or run it at set times"),
    element("div", "row", field("Name", name), field("When", when), save),
    element("p", "faint", "In the server's time zone: nightly 02:00, weekly sun 03:30, every 6h."));
}

async function showDryRun(form, outcome) {
  try {
    const { text, reading, submission } = await api("dry-run", runFormOf(form));
    const start = actionButton("Start the run", "primary", async () =>
      location.assign(`/runs/${(await api("runs", submission)).id}`));
    start.id = "start";
    outcome.replaceChildren(element("h2", "", "Dry run"), make("pre", { className: "columns", tabIndex: 0 }, reading, text),
      start, scheduleFields(submission));
    start.focus();
  } catch (error) {
    outcome.replaceChildren(errorNotice(error));
    outcome.scrollIntoView({ block: "nearest" });
  }
}

function showNewRun(view, catalog) {
  if (catalog.read_only) {
    view.append(empty("Your token is read-only, so it cannot start a run."));
    return;
  }
  const kinds = {
    "A test": () => chosenEntry("Test", "family", catalog.families, testFields),
    "A profile": () => chosenEntry("Profile", "profile", catalog.profiles, profileFields),
    "A plan": planFields,
  };
  const [work, outcome] = [element("div"), element("div")];
  const radios = Object.entries(kinds).map(([name, fields], index) => field(name, make("input", {
    type: "radio", name: "kind", checked: index === 0, onchange: () => work.replaceChildren(...fields()),
  })));
  work.append(...kinds["A test"]());
  const form = make("form", { autocomplete: "off" },
    element("fieldset", "", element("legend", "", "What to run"), element("div", "row", ...radios)), work,
    element("div", "fields",
      field("Hosts", make("input", { name: "hosts", placeholder: "All" }), "Names, or labels: node[01-04], rack=b"),
      field("Title", make("input", { name: "title" })),
      field("Labels", make("input", { name: "labels" }), "To find it by: filer=a, firmware=9.1")),
    make("button", { className: "primary", id: "dry-run" }, "Show the dry run"));
  form.oninput = () => outcome.replaceChildren();
  form.onsubmit = (event) => {
    event.preventDefault();
    showDryRun(form, outcome);
  };
  view.append(form, outcome);
}
