// The form that starts a run. Nothing starts before its dry run has been shown.

const PLAN_EXAMPLE = '[[test]]\nfamily = "disk"\ntarget = "/mnt/filer"\nsize = "1g"';

// What has been typed, by each field's name. It outlasts a change of view, Back and signing in.
class Draft {
  constructor() {
    this.key = `draft${location.search}`;
    this.values = history.state ?? JSON.parse(sessionStorage.getItem(this.key) ?? "{}");
  }

  take({ name, type, checked, value }) {
    this.values[name] = type === "checkbox" ? checked : value;
    sessionStorage.setItem(this.key, JSON.stringify(this.values));
    history.replaceState(null, "");
  }

  // Gives back the nodes, with what was typed into their fields.
  fill(nodes) {
    for (const control of make("div", {}, ...nodes).querySelectorAll("[name]")) {
      const typed = this.values[control.name];
      if (typed === undefined) continue;
      if (control.type === "checkbox" || control.type === "radio") control.checked = typed === true || typed === control.value;
      else control.value = typed;
      for (let box = control.closest("details"); box && typed; box = box.parentElement.closest("details")) box.open = true;
    }
    return nodes;
  }

  // Once it is submitted, Back still finds it, and a new form is empty.
  leaveFor(url) {
    history.replaceState(this.values, "");
    sessionStorage.removeItem(this.key);
    return goTo(url);
  }
}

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
function chosenEntry(draft, title, name, entries, fieldsOf) {
  const [menu] = draft.fill([chooser(name, entries)]);
  const details = element("div");
  const show = () => {
    const entry = entries[menu.selectedIndex];
    if (!entry) return;
    details.replaceChildren(element("p", "faint", sentence(entry.summary)), ...draft.fill(fieldsOf(entry)));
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

function scheduleFields(submission, draft) {
  const edited = parameter("schedule");
  const name = make("input", { name: "schedule", placeholder: "filer", value: edited, readOnly: Boolean(edited) });
  const when = make("input", { name: "when", value: "nightly 02:00" });
  const save = actionButton(edited ? "Save the schedule" : "Schedule it", "", async () => {
    if (!name.value.trim() || !when.value.trim()) throw new Error("give the schedule a name and a time");
    const schedule = { name: name.value.trim(), when: when.value, submission, replace: Boolean(edited) };
    if (await postNamed("schedules", schedule)) await draft.leaveFor("/schedules");
  });
  save.id = "save-schedule";
  return make("details", { open: Boolean(edited), oninput: ({ target }) => draft.take(target) },
    element("summary", "", "Or run it at set times"),
    ...draft.fill([element("div", "row", field("Name", name), field("When", when), save)]),
    element("p", "faint", "In the server's time zone: nightly 02:00, weekly sun 03:30, every 6h."));
}

function dryRunFacts({ submission, hosts }) {
  const targets = distinct(submission.plan.tests.flatMap((test) => test.targets));
  const facts = [["Target", targets.join(", ")], [counted(hosts.length, "host"), nameSome(hosts)],
    ["Labels", labelsText(submission.labels)], ["Title", submission.title]].filter(([, text]) => text);
  return element("dl", "facts", ...facts.map(([name, text]) => element("div", "", element("dt", "faint", name), element("dd", "", text))));
}

async function showDryRun(form, outcome, draft) {
  // Typing takes this off the page, so a late reply cannot offer to start what was there before.
  const place = element("div");
  outcome.replaceChildren(place);
  try {
    const reply = await api("dry-run", runFormOf(form));
    const start = actionButton("Start the run", "primary", async () =>
      draft.leaveFor(`/runs/${(await api("runs", reply.submission)).id}`));
    start.id = "start";
    place.append(element("h2", "", "Dry run"), dryRunFacts(reply),
      make("pre", { className: "columns", tabIndex: 0 }, reply.reading, reply.text), start, scheduleFields(reply.submission, draft));
    start.focus();
  } catch (error) {
    place.append(errorNotice(error));
    place.scrollIntoView({ block: "nearest" });
  }
}

// The form's values for the run or the schedule that the URL names.
async function valuesToEdit() {
  const { plan_text: plan, hosts, title, labels } = await api(`draft${location.search}`);
  const values = { kind: "A plan", plan_text: plan, hosts, title, labels: labelsText(labels) };
  if (!parameter("schedule")) return values;
  const { schedules } = await api("schedules");
  return { ...values, when: schedules.find(({ name }) => name === parameter("schedule")).when };
}

async function showNewRun(view, catalog) {
  if (catalog.read_only) {
    view.append(empty("Your token is read-only, so it cannot start a run."));
    return;
  }
  if (parameter("schedule")) setHeading(view, `The schedule ${parameter("schedule")}`);
  const draft = new Draft();
  if (parameter("run") || parameter("schedule")) draft.values = { ...await valuesToEdit(), ...draft.values };
  const kinds = {
    "A test": () => chosenEntry(draft, "Test", "family", catalog.families, testFields),
    "A profile": () => chosenEntry(draft, "Profile", "profile", catalog.profiles, profileFields),
    "A plan": () => draft.fill(planFields()),
  };
  const [work, outcome] = [element("div"), element("div")];
  const radios = Object.entries(kinds).map(([name, fields], index) => field(name, make("input", {
    type: "radio", name: "kind", value: name, checked: index === 0, onchange: () => work.replaceChildren(...fields()),
  })));
  work.append(...kinds[draft.values.kind ?? "A test"]());
  const form = make("form", { autocomplete: "off" },
    element("fieldset", "", element("legend", "", "What to run"), element("div", "row", ...radios)), work,
    element("div", "fields",
      field("Hosts", make("input", { name: "hosts", placeholder: "All" }), "Names, or labels: node[01-04], rack=b"),
      field("Title", make("input", { name: "title" })),
      field("Labels", make("input", { name: "labels" }), "To find it by: filer=a, firmware=9.1")),
    make("button", { className: "primary", id: "dry-run" }, "Show the dry run"));
  draft.fill([form]);
  form.oninput = ({ target }) => {
    draft.take(target);
    outcome.replaceChildren();
  };
  form.onsubmit = (event) => {
    event.preventDefault();
    showDryRun(form, outcome, draft);
  };
  view.append(form, outcome);
}
