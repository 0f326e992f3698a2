// The hosts.

const MOST_HOSTS_SHOWN = 500;

function hostBadge(host) {
  if (host.run_id) return element("span", "badge live", "held");
  return element("span", host.up ? "badge good" : "badge bad", host.up ? "free" : "down");
}

const hostFileNotice = ({ hosts_error: error }) =>
  error && element("p", "notice doubt", sentence(`these are the hosts as they last could be read: ${error}`));

function showFleet(view) {
  const hosts = element("div");
  view.append(make("form", { className: "row", role: "search" },
    field("Name or label", queryInput("search", { type: "search" })), make("button", {}, "Find")), hosts);
  return keepFresh(async () => {
    const fleet = await poll("fleet");
    const found = fleet.hosts.filter(({ name, labels }) =>
      [name, ...Object.entries(labels).map((pair) => pair.join("="))]
        .some((text) => text.toLowerCase().includes(parameter("search").trim().toLowerCase())));
    const shown = found.sort((a, b) => a.up - b.up).slice(0, MOST_HOSTS_SHOWN);
    const rows = shown.map((host) => [host.name, hostBadge(host), host.run_id && runLink(host.run_id), host.owner,
      labelBadges(host.labels), { text: host.error, style: "bad" }]);
    refill(hosts, hostFileNotice(fleet),
      rows.length ? table(["Host", "State", "Run", "By", "Labels", "In its last run"], rows, shown.map((host) => host.name))
        : empty("No host matches."),
      found.length > rows.length && element("p", "faint", `And ${found.length - rows.length} more; search for them.`));
  });
}
