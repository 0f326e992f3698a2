// Each view is a page of its own, so links, forms and the browser's history work as they do anywhere.

const VIEWS = {
  "/": { title: "Overview", show: showOverview },
  "/events": { title: "Events", show: showEvents },
  "/baselines": { title: "Baselines", show: showBaselines },
  "/fleet": { title: "Fleet", show: showFleet },
  "/new": { title: "New run", show: showNewRun },
  "/runs": { title: "History", show: showRuns },
  "/compare": { title: "Compare", show: showComparison },
  "/trend": { title: "Trend", show: showTrend },
  "/schedules": { title: "Schedules", show: showSchedules },
};

function showUser(catalog) {
  if (catalog.user === "anonymous") return;
  document.getElementById("user").replaceChildren(catalog.user + (catalog.read_only ? " (read-only)" : ""),
    actionButton("Sign out", "", () => api("sign-out", {}).then(() => location.assign("/"))));
}

async function showView() {
  const view = document.getElementById("view");
  const { title, show } = VIEWS[location.pathname] ?? (location.pathname.startsWith("/runs/")
    ? { title: "Run", show: showRun }
    : { title: "Not found", show: () => view.append(empty("There is no such view. ", link("/", "See the queue."))) });
  view.replaceChildren(element("h1"));
  setHeading(view, title);
  for (const tab of document.querySelectorAll("nav a")) {
    if (tab.getAttribute("href") === location.pathname) tab.ariaCurrent = "page";
  }
  view.ariaBusy = "true";
  try {
    const catalog = await poll("catalog");
    showTrouble(null);
    showUser(catalog);
    await show(view, catalog);
  } catch (error) {
    view.append(errorNotice(error));
    // The view comes back when the service does.
    if (error.message.includes("does not answer")) setTimeout(showView, POLL_MS);
  }
  view.ariaBusy = "false";
}

window.ready = showView();
