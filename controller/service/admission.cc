#include "controller/service/admission.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "common/target.h"
#include "common/text.h"
#include "controller/fleet/host_selector.h"
#include "controller/run/fleet_options.h"
#include "controller/storage/file_names.h"
#include "controller/store/labels.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;
using Launch = FleetSpec::Launch;

constexpr size_t kLongestTitle = 200;
// Besides "hosts" and "local", which choose among the fleet.
constexpr std::array kOpenPlanOptions = {
    "hosts",    "local", "keep-going", "min-hosts", "silence-timeout", "stall-timeout",
    "interval", "title", "note",       "answer",    "endpoint"};

bool lies_within(const fs::path& path, const fs::path& directory) {
  const fs::path way = path.lexically_relative(directory);
  return !way.empty() && *way.begin() != "..";
}

// Each of thousands of hosts may have a directory of its own, so the two are not compared in pairs.
bool any_lies_within(const std::set<std::string>& places,
                     const std::set<std::string>& directories) {
  return std::ranges::any_of(places, [&](fs::path place) {
    while (!directories.contains(place) && place.has_relative_path()) place = place.parent_path();
    return directories.contains(place);
  });
}

// As this machine resolves it, which is the best that can be known of a path on the hosts.
std::string real_place(const std::string& target) {
  if (kind_of(target).is_url()) return target.substr(0, target.find('/', target.find("://") + 3));
  std::error_code unreadable;
  fs::path real = fs::weakly_canonical(target, unreadable);
  if (unreadable) real = fs::path(target).lexically_normal();
  return real.has_filename() ? real : real.parent_path();
}

bool is_allowed_by_site(const std::string& target, const Settings& site) {
  const std::vector<std::string> entries = split(site.text("allow"), ',');
  if (kind_of(target).holds_objects)
    return std::ranges::any_of(allowed_urls(entries), [&](const Target& root) {
      return root.covers(parse_target(target));
    });
  return std::ranges::any_of(entries, [&](const std::string& allowed) {
    if (is_endpoint(allowed)) return false;
    if (!kind_of(target).is_url() && !kind_of(allowed).is_url())
      return lies_within(real_place(target), real_place(allowed));
    const Target root = parse_target(allowed.substr(0, allowed.find('?')));
    Target wanted = parse_target(target);
    std::erase_if(wanted.options,
                  [&](const auto& own) { return !root.options.contains(own.first); });
    return root.covers(wanted);
  });
}

void refuse_closed_test(const pb::TestSpec& test, const Settings& site) {
  for (const Option& option : family_named(test.family()).options) {
    if (!test.options().contains(option.name)) continue;
    if (option.reach == Option::Reach::kInputFile &&
        !(site.has("allow") &&
          is_allowed_by_site(fs::absolute(test.options().at(option.name)), site))) {
      throw bad_input(
          fmt::format("'{}' names a file that the service would read; put it on the server, in a "
                      "directory that the service's --allow names",
                      option.name));
    }
    // An agent that was running has its own list of grants.
    if (option.reach == Option::Reach::kGrant
            ? site.has("launch") || !(site.has("hosts") || site.has("hostfile"))
            : has_unstated_reach(option)) {
      throw bad_input(fmt::format(
          "a submitted plan cannot set '{}', which reaches the server's own files or commands; "
          "run it without --server",
          option.name));
    }
  }
  const bool is_relative = std::ranges::any_of(test.targets(), [](const std::string& target) {
    return !target.starts_with('/') && !kind_of(target).is_url();
  });
  if (is_relative) throw bad_input("a submitted target must be a whole path; begin it with /");
}

// Any error is placed at the test, or at that part of it.
template <typename Check>
void check_each_test(const pb::PlanSpec& spec, const Origins& origins, const char* part,
                     const Check& check) {
  for (int test = 0; test < spec.tests_size(); ++test)
    origins.at(fmt::format("test/{}{}", test, part), [&] { check(spec.tests(test)); });
}

void refuse_closed_options(const pb::PlanSpec& spec, const Settings& site, const Origins& origins) {
  for (const auto& [name, value] : spec.options()) {
    if (is_open_plan_option(name)) continue;
    throw origins.placed(
        name,
        bad_input(fmt::format(
            "a submitted plan cannot set '{}', since the service has its own fleet; leave it out",
            name)));
  }
  check_each_test(spec, origins, "",
                  [&](const pb::TestSpec& test) { refuse_closed_test(test, site); });
}

std::vector<size_t> places_named(const std::vector<HostSpec>& fleet, const std::string& names) {
  try {
    return select_hosts(fleet, names);
  } catch (const Error&) {
    std::vector<std::string> known;
    std::ranges::transform(fleet, std::back_inserter(known), &HostSpec::name);
    throw bad_input(
        fmt::format("'{}' is not of the service's fleet; choose by name or label among {}",
                    names.substr(0, kLongestTitle), name_some(known)));
  }
}

FleetSpec chosen_fleet(const pb::PlanSpec& spec, const FleetSpec& whole,
                       const std::set<std::string>& held) {
  const auto& options = spec.options();
  std::vector<size_t> places =
      places_named(whole.hosts, options.contains("hosts") ? options.at("hosts") : "");
  if (options.contains("local")) {
    const uint64_t count = parse_count(options.at("local"));
    if (whole.launch != Launch::kLocal || count > places.size()) {
      throw bad_input(
          fmt::format("the service has no {}; leave out --local, or choose among its "
                      "hosts with --hosts",
                      counted(count, "local agent")));
    }
    places.resize(count);
  }
  std::set<size_t> observers;
  for (const pb::TestSpec& test : spec.tests()) {
    if (!test.options().contains("observe")) continue;
    for (const size_t place : places_named(whole.hosts, test.options().at("observe"))) {
      observers.insert(place);
    }
  }
  FleetSpec fleet = whole;
  fleet.hosts.clear();
  for (const size_t place : places) {
    const HostSpec& host = whole.hosts[place];
    if (observers.contains(place) || (!held.empty() && !held.contains(host.name))) continue;
    fleet.hosts.push_back(host);
  }
  if (fleet.hosts.empty()) throw bad_input("no host of the fleet is left to run it; choose others");
  return fleet;
}

// Hosts that no test is `on` stay free for other runs. A share of the hosts needs them all to
// count.
bool drop_idle_hosts(FleetSpec& fleet, const ExpandedPlan& plan) {
  const auto by_share = [](const pb::TestSpec& test) { return test.on().ends_with('%'); };
  if (plan.agenda.empty() || std::ranges::any_of(plan.spec.tests(), by_share)) return false;
  std::set<std::string> used;
  for (const Batch& batch : plan.agenda) {
    for (const Part& part : batch.parts) {
      for (const size_t host : part.hosts) used.insert(plan.fleet.hosts[host].name);
    }
  }
  return std::erase_if(fleet.hosts,
                       [&](const HostSpec& host) { return !used.contains(host.name); }) > 0;
}

// A family may shape the fleet by its own options.
void refuse_other_hosts(const FleetSpec& used, const FleetSpec& whole) {
  std::set<std::array<std::string, 3>> known;
  for (const HostSpec& host : whole.hosts) {
    known.insert({host.address.with_port(), host.agent_program, host.directory});
    known.insert({host.address.with_port(), "", ""});
  }
  const bool same_way = used.launch == whole.launch && used.ssh_command == whole.ssh_command;
  for (const HostSpec& host : used.hosts) {
    if (same_way && known.contains({host.address.with_port(), host.agent_program, host.directory}))
      continue;
    throw bad_input(host.name + " is not of the service's fleet; choose among those that it has");
  }
}

Error target_refusal(const std::string& target, std::string_view why) {
  return bad_input(fmt::format("the service does not take the target {}: {}", target, why));
}

void refuse_beyond_site(const std::string& target, const Settings& site) {
  if (!kind_of(target).is_url() &&
      lies_within(real_place(target), real_place(site.text("state")))) {
    throw target_refusal(target, "it is the service's own state; choose another");
  }
  if (!site.has("allow") || is_allowed_by_site(target, site)) return;
  throw target_refusal(target,
                       "it is outside what it allows; choose one beneath " + site.text("allow"));
}

// Agents that the service starts are allowed whatever the plan names, so the service must judge.
void refuse_closed_target(const std::string& target, const ExpandedPlan& plan,
                          const Settings& site) {
  refuse_beyond_site(target, site);
  if (site.has("allow") || plan.fleet.launch == Launch::kAlreadyRunning) return;
  const bool reads_what_is_there =
      std::ranges::any_of(plan.spec.tests(), [](const pb::TestSpec& test) {
        return test.family() == "xor" || test.options().contains("existing");
      });
  std::error_code absent;
  if (kind_of(target).is_url())
    throw target_refusal(
        target, "it names a host outside the fleet; start the service with --allow for it");
  if (reads_what_is_there || (fs::exists(target, absent) && !fs::is_directory(target, absent))) {
    throw target_refusal(
        target,
        "it would use files that are there; give a directory, or start the service with --allow "
        "for it");
  }
}

// With any name and content, a plan could plant a file that the server would run. The names that
// fio and IOzone make up, with Lockstep's own data, are as harmless as any test's files.
void refuse_closed_files(const pb::TestSpec& test, const ExpandedPlan& plan, const Settings& site) {
  const auto require = [&](bool is_harmless, std::string_view what) {
    if (is_harmless || site.has("allow") || plan.fleet.launch == Launch::kAlreadyRunning) return;
    throw bad_input(
        fmt::format("a submitted plan cannot choose a file's {}; start the service with --allow "
                    "for its directory",
                    what));
  };
  for (const std::string& target : test.targets()) {
    if (test.family() != "iozone") break;
    const std::string name = fs::path(target).filename();
    require(name == "iozone.tmp" ||
                name.substr(0, name.find_last_not_of("0123456789") + 1) == "iozone.DUMMY.",
            "name (-f or -F)");
    refuse_beyond_site(target, site);
  }
  const auto& options = test.options();
  if (!options.contains("file")) return;
  require(!options.contains("data-pattern") || options.at("data-pattern") == "00",
          "content (--data-pattern, or fio's buffer_pattern)");
  for (const std::string& pattern : file_patterns(options.at("file"))) {
    const std::string name = fill_file_pattern(pattern, "host", 0, 0);
    require(name.find('/') == std::string::npos && pattern.ends_with(".{worker}.{file}"),
            "name (--file, or fio's filename)");
    for (const std::string& target : test.targets())
      refuse_beyond_site(fs::path(target) / name, site);
  }
}

}  // namespace

bool has_unstated_reach(const Option& option) {
  return option.kind == Option::Kind::kText && option.reach == Option::Reach::kUnstated;
}

bool is_open_plan_option(const std::string& name) {
  return std::ranges::count(kOpenPlanOptions, name) > 0;
}

std::string title_of(const pb::Submission& submission) {
  const auto& options = submission.plan().options();
  return submission.title().empty() && options.contains("title") ? options.at("title")
                                                                 : submission.title();
}

const Options& site_options() {
  static const Options kOptions = [] {
    Options options = fleet_options();
    std::erase_if(options, [](const Option& option) {
      return option.name == "key" || option.name == "insecure" || option.name == "keep-going" ||
             option.name == "min-hosts" || option.name.ends_with("-timeout");
    });
    return options +
           Options{Option::text("agent-key", "FILE", "controller.pem, for agents that are running")
                       .in("Hosts"),
                   Option::text("allow", "DIR", "Take only targets beneath this directory or URL")
                       .repeated()
                       .in("Hosts"),
                   Option::text("state", "DIR", "Where the queue and the results are kept")
                       .in("Service"),
                   Option::flag("insecure", "Serve anyone, with no key, token or encryption")
                       .in("Service")};
  }();
  return kOptions;
}

FleetSpec fleet_of_site(const Settings& site, const pb::PlanSpec& plan) {
  static const Options kFleetOptions = fleet_options();
  Settings settings(kFleetOptions);
  for (const Option& option : site_options()) {
    if (option.name == "insecure" || !site.given(option.name) || !settings.defines(option.name))
      continue;
    settings.set(option.name, site.typed(option.name));
  }
  if (site.text("hostfile") == "-")
    throw bad_input("the service reads its hosts for each run; give --hostfile a file");
  if (site.has("agent-key")) {
    settings.set("key", site.text("agent-key"));
  } else if (!site.has("launch") && (site.has("hosts") || site.has("hostfile"))) {
    if (!site.flag("insecure")) {
      throw bad_input(
          "running agents need a key; give --agent-key controller.pem from 'lockstep keygen'");
    }
    settings.set("insecure", "true");
  }
  return read_fleet_spec(settings, 1, plan);
}

bool Reservation::clashes_with(const Reservation& other) const {
  const auto is_held = [&](const std::string& host) { return other.hosts.contains(host); };
  return std::ranges::any_of(hosts, is_held) || any_lies_within(places, other.places) ||
         any_lies_within(other.places, places);
}

Admitted admit(const pb::Submission& submission, const Settings& site,
               const std::set<std::string>& held, const Origins& origins) {
  const pb::PlanSpec& spec = submission.plan();
  if (!submission.has_plan()) throw bad_input("the submission has no plan; give one");
  check_labels({submission.labels().begin(), submission.labels().end()});
  if (title_of(submission).size() > kLongestTitle) {
    throw bad_input(
        fmt::format("the title is over {} bytes, the limit; shorten it", kLongestTitle));
  }
  refuse_closed_options(spec, site, origins);
  const FleetSpec whole = fleet_of_site(site, spec);
  Admitted admitted{.fleet = origins.at("hosts", [&] { return chosen_fleet(spec, whole, held); })};
  // The usual message lists the labels' values, and a guess at a secret must not reveal it.
  std::set<std::string> by_labels;
  check_each_test(spec, origins, "/on", [&](const pb::TestSpec& test) {
    if (!labels_selected_by(test.on()).empty() && by_labels.insert(test.on()).second)
      places_named(admitted.fleet.hosts, test.on());
  });
  admitted.plan = expand_plan(spec, origins, &admitted.fleet);
  if (drop_idle_hosts(admitted.fleet, admitted.plan))
    admitted.plan = expand_plan(spec, origins, &admitted.fleet);
  refuse_other_hosts(admitted.plan.fleet, whole);
  for (const std::string& target : admitted.plan.fleet.allowed) {
    // The rest are grants, which only agents that the service starts would heed.
    if (!target.starts_with('/') && !kind_of(target).is_url()) {
      if (whole.launch == Launch::kAlreadyRunning) continue;
      throw bad_input(
          "this plan needs permissions that the service does not give its agents; run it without "
          "--server");
    }
    const auto& tests = admitted.plan.spec.tests();
    const auto user = std::ranges::find_if(tests, [&](const pb::TestSpec& test) {
      return std::ranges::count(test.targets(), target) > 0;
    });
    origins.at(fmt::format("test/{}", user - tests.begin()),
               [&] { refuse_closed_target(target, admitted.plan, site); });
    admitted.reservation.places.insert(real_place(target));
  }
  check_each_test(admitted.plan.spec, origins, "", [&](const pb::TestSpec& test) {
    refuse_closed_files(test, admitted.plan, site);
  });
  for (const HostSpec& host : admitted.plan.fleet.hosts) {
    admitted.reservation.hosts.insert(host.name);
    if (!host.directory.empty() && !admitted.plan.fleet.allowed.empty()) {
      admitted.reservation.places.insert(real_place(host.directory));
    }
  }
  return admitted;
}

}  // namespace lockstep
