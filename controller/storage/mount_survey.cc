#include "controller/storage/mount_survey.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "common/random.h"
#include "common/scratch_names.h"
#include "controller/analysis/nfs_findings.h"
#include "proto/target.pb.h"

namespace lockstep {
namespace {

using Seen = pb::ScratchSightings;

// Every host looks for this many markers at most, so that the work grows only with the fleet.
constexpr size_t kMostLandmarks = 16;

std::vector<std::string> names_of_hosts(const Session& session, const std::vector<size_t>& hosts) {
  std::vector<std::string> names;
  names.reserve(hosts.size());
  for (const size_t host : hosts) names.push_back(session.hosts()[host].name);
  return names;
}

template <typename Query, typename Fill>
std::map<size_t, Any> ask_about_targets(Session& session, const std::string& purpose,
                                        const HostTargets& targets, const Fill& fill) {
  std::vector<Assignment> queries;
  for (const auto& [host, target] : targets) {
    Query query;
    query.set_target(target);
    fill(host, query);
    queries.push_back({host, pack(query)});
  }
  return session.ask(purpose, queries);
}

void inspect_mounts(Session& session, const HostTargets& targets, MountSurvey& survey) {
  for (const auto& [host, answer] : ask_about_targets<pb::InspectMount>(
           session, "inspecting the mount", targets, [](size_t, pb::InspectMount&) {})) {
    const pb::MountFacts& facts = survey.facts[host] = unpack<pb::MountFacts>(answer);
    survey.targets[host] = targets.at(host);
    survey.groups[host] = host;
    for (const auto& [name, value] : facts.settings()) session.add_inventory(host, name, value);
  }
}

// Returns how many machines there are.
size_t note_shared_machines(Session& session, const MountSurvey& survey) {
  std::map<std::string, std::vector<size_t>> by_machine;
  for (const auto& [host, facts] : survey.facts) {
    by_machine[session.welcome(host).machine_id()].push_back(host);
  }
  for (const auto& [machine, hosts] : by_machine) {
    // Whoever asks for --local agents knows where they are.
    if (hosts.size() < 2 || session.hosts()[hosts[0]].name.starts_with("local-")) continue;
    session.note(fmt::format("{} are one machine, and share its cache, link and CPUs.",
                             name_some(names_of_hosts(session, hosts))));
  }
  return by_machine.size();
}

void refuse_local_directories(const Session& session, const MountSurvey& survey) {
  std::vector<size_t> local;
  std::vector<size_t> remote;
  for (const auto& [host, facts] : survey.facts) (facts.network() ? remote : local).push_back(host);
  if (local.empty() || remote.empty()) return;
  throw bad_input(fmt::format("{} is a local directory ({}) on {}, but {} on {}; mount it, or give "
                              "--mixed-targets",
                              survey.targets.at(local[0]), survey.facts.at(local[0]).file_system(),
                              name_some(names_of_hosts(session, local)),
                              survey.facts.at(remote[0]).source(),
                              name_some(names_of_hosts(session, remote))))
      .on_host(session.hosts()[local[0]].name);
}

// The first two hosts of each kind of mount: the first may be the odd one.
std::vector<size_t> landmark_hosts(const MountSurvey& survey) {
  std::vector<size_t> landmarks;
  std::map<std::string, int> met;
  for (const auto& [host, facts] : survey.facts) {
    if (++met[facts.source()] <= 2 && landmarks.size() < kMostLandmarks) landmarks.push_back(host);
  }
  return landmarks;
}

// Sets the groups. Returns, for each host that may not read another's marker, that other.
std::map<size_t, size_t> look_for_markers(Session& session, MountSurvey& survey) {
  const std::string token = random_hex(12);
  const auto marker = [&](size_t host) {
    return fmt::format("{}{}-{}", kScratchPrefix, token, host);
  };
  const auto name_own = [&](size_t host, auto& query) { query.set_name(marker(host)); };
  const std::vector<size_t> landmarks = landmark_hosts(survey);
  // Each also looks at its neighbour's, so that everyone's permissions are tried.
  const auto sought_by = [&](size_t host) {
    std::vector<size_t> sought = landmarks;
    const auto next = survey.targets.upper_bound(host);
    if (next != survey.targets.end()) sought.push_back(next->first);
    return sought;
  };
  const std::string purpose = "checking that the target is shared";
  ask_about_targets<pb::MakeScratch>(session, purpose, survey.targets, name_own);
  const auto answers = ask_about_targets<pb::FindScratch>(
      session, purpose, survey.targets, [&](size_t host, pb::FindScratch& query) {
        for (const size_t other : sought_by(host)) query.add_names(marker(other));
      });
  ask_about_targets<pb::RemoveScratch>(session, purpose, survey.targets, name_own);

  std::map<size_t, size_t> forbidden;
  for (const auto& [host, answer] : answers) {
    const auto seen = unpack<Seen>(answer);
    const std::vector<size_t> sought = sought_by(host);
    for (int i = 0; i < seen.sightings_size() && std::cmp_less(i, sought.size()); ++i) {
      if (seen.sightings(i) == Seen::FORBIDDEN) forbidden[host] = sought[i];
      if (seen.sightings(i) == Seen::ABSENT) continue;
      survey.groups[host] = std::min(survey.groups[host], sought[i]);
    }
  }
  return forbidden;
}

void refuse_other_exports(const Session& session, const MountSurvey& survey) {
  std::map<size_t, std::vector<size_t>> members;
  for (const auto& [host, group] : survey.groups) members[group].push_back(host);
  const std::vector<size_t>& most = std::ranges::max_element(members, {}, [](const auto& group) {
                                      return group.second.size();
                                    })->second;
  const auto export_of = [&](size_t host) {
    const std::string& source = survey.facts.at(host).source();
    return source.substr(source.find(":/") + 1);
  };
  for (const auto& [host, facts] : survey.facts) {
    if (!facts.network() || survey.groups.at(host) == survey.groups.at(most[0])) continue;
    // A host file may give each host a directory of its own in one export.
    const bool own_directory = survey.targets.at(host) != survey.targets.at(most[0]);
    if (own_directory && (facts.mount_id().empty() || export_of(host) == export_of(most[0]))) {
      continue;
    }
    throw bad_input(fmt::format("{} is on {} here, and doesn't show the files that {} made on {}; "
                                "mount one export everywhere, or give --mixed-targets",
                                survey.targets.at(host), facts.source(),
                                name_some(names_of_hosts(session, most)),
                                survey.facts.at(most[0]).source()))
        .on_host(session.hosts()[host].name);
  }
}

}  // namespace

Option mixed_targets_option() {
  return {"mixed-targets", Option::Kind::kFlag, "Work",
          "Run even if the hosts don't all see the same export"};
}

MountSurvey survey_mounts(Session& session, const HostTargets& targets, SurveyRules rules) {
  MountSurvey survey;
  inspect_mounts(session, targets, survey);
  const size_t machines = note_shared_machines(session, survey);
  if (!rules.may_differ) refuse_local_directories(session, survey);
  const bool remote =
      std::ranges::any_of(survey.facts, [](const auto& entry) { return entry.second.network(); });
  if (!rules.may_write || survey.facts.size() < 2 || (machines < 2 && !remote)) return survey;

  const std::map<size_t, size_t> forbidden = look_for_markers(session, survey);
  if (!rules.may_differ) refuse_other_exports(session, survey);
  if (!forbidden.empty()) {
    const auto [reader, writer] = *forbidden.begin();
    session.note(
        fmt::format("{} may not read what {} makes, so each host reads its own files; run "
                    "the agents as one user, or with umask 022.",
                    session.hosts()[reader].name, session.hosts()[writer].name));
    for (auto& [host, group] : survey.groups) group = host;
  }
  return survey;
}

void judge_mounts(pb::Measurement& measurement, const GroupRecord& record,
                  const MountSurvey& survey) {
  std::vector<ClientMount> mounts;
  for (const HostRecord& host : record.hosts) {
    const auto facts = survey.facts.find(host.host);
    if (facts != survey.facts.end()) mounts.push_back({host.name, facts->second});
  }
  add_nfs_evidence(measurement, mounts);
}

}  // namespace lockstep
