#include "controller/storage/target_survey.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "common/random.h"
#include "common/scratch_names.h"
#include "controller/storage/object_rules.h"
#include "proto/nfs.pb.h"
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

TargetSurvey inspect_targets(Session& session, const HostTargets& targets, bool sweep) {
  TargetSurvey survey;
  send_object_keys(session, targets);
  const auto fill = [&](size_t, pb::InspectTarget& query) { query.set_sweep(sweep); };
  for (const auto& [host, answer] :
       session.ask("inspecting the target", queries_about<pb::InspectTarget>(targets, fill))) {
    const pb::TargetFacts& facts = survey.facts[host] = unpack<pb::TargetFacts>(answer);
    survey.targets[host] = targets.at(host);
    survey.groups[host] = host;
    session.add_inventory(host, "target.file_system", facts.file_system());
    for (const auto& [name, value] : facts.mount().settings())
      session.add_inventory(host, name, value);
    if (facts.has_file_bytes())
      survey.foreign_bytes =
          std::min(survey.foreign_bytes.value_or(UINT64_MAX), facts.file_bytes());
  }
  return survey;
}

// Returns how many machines there are.
size_t note_shared_machines(Session& session, const TargetSurvey& survey) {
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

void refuse_local_directories(const Session& session, const TargetSurvey& survey) {
  std::vector<size_t> local;
  std::vector<size_t> remote;
  for (const auto& [host, facts] : survey.facts)
    (facts.mount().network() ? remote : local).push_back(host);
  if (local.empty() || remote.empty()) return;
  throw bad_input(fmt::format("{} is a local directory ({}) on {}, but {} on {}; mount it, or give "
                              "--mixed-targets",
                              survey.targets.at(local[0]), survey.facts.at(local[0]).file_system(),
                              name_some(names_of_hosts(session, local)),
                              survey.facts.at(remote[0]).mount().source(),
                              name_some(names_of_hosts(session, remote))))
      .on_host(session.hosts()[local[0]].name);
}

// The first two hosts of each kind of mount: the first may be the odd one.
std::vector<size_t> landmark_hosts(const TargetSurvey& survey) {
  std::vector<size_t> landmarks;
  std::map<std::string, int> met;
  for (const auto& [host, facts] : survey.facts) {
    if (++met[facts.mount().source()] <= 2 && landmarks.size() < kMostLandmarks)
      landmarks.push_back(host);
  }
  return landmarks;
}

// Sets the groups. Returns, for each host that may not read another's marker, that other.
std::map<size_t, size_t> look_for_markers(Session& session, TargetSurvey& survey) {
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
  session.ask(purpose, queries_about<pb::MakeScratch>(survey.targets, name_own));
  const auto answers = session.ask(
      purpose,
      queries_about<pb::FindScratch>(survey.targets, [&](size_t host, pb::FindScratch& query) {
        for (const size_t other : sought_by(host)) query.add_names(marker(other));
      }));
  session.ask(purpose, queries_about<pb::RemoveScratch>(survey.targets, name_own));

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

void refuse_other_exports(const Session& session, const TargetSurvey& survey) {
  std::map<size_t, std::vector<size_t>> members;
  for (const auto& [host, group] : survey.groups) members[group].push_back(host);
  const std::vector<size_t>& most = std::ranges::max_element(members, {}, [](const auto& group) {
                                      return group.second.size();
                                    })->second;
  const auto export_of = [&](size_t host) {
    const std::string& source = survey.facts.at(host).mount().source();
    return source.substr(source.find(":/") + 1);
  };
  for (const auto& [host, facts] : survey.facts) {
    if (!facts.mount().network() || survey.groups.at(host) == survey.groups.at(most[0])) continue;
    // A host file may give each host a directory of its own in one export.
    const bool own_directory = survey.targets.at(host) != survey.targets.at(most[0]);
    if (own_directory &&
        (facts.mount().mount_id().empty() || export_of(host) == export_of(most[0]))) {
      continue;
    }
    throw bad_input(fmt::format("{} is on {} here, and doesn't show the files that {} made on {}; "
                                "mount one export everywhere, or give --mixed-targets",
                                survey.targets.at(host), facts.mount().source(),
                                name_some(names_of_hosts(session, most)),
                                survey.facts.at(most[0]).mount().source()))
        .on_host(session.hosts()[host].name);
  }
}

}  // namespace

TargetSurvey survey_targets(Session& session, const HostTargets& targets, SurveyRules rules) {
  TargetSurvey survey = inspect_targets(session, targets, rules.may_write);
  const size_t machines = note_shared_machines(session, survey);
  if (!rules.may_differ) refuse_local_directories(session, survey);
  if (!rules.may_write || survey.foreign_bytes || survey.facts.size() < 2 ||
      (machines < 2 && !survey.is_on_a_server()))
    return survey;

  const std::map<size_t, size_t> forbidden = look_for_markers(session, survey);
  if (!rules.may_differ) refuse_other_exports(session, survey);
  // One export may go by several names, and still has one pool of free space.
  for (const auto& [host, group] : survey.groups) {
    if (host != group) survey.facts[host].set_space_id(survey.facts[group].space_id());
  }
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

}  // namespace lockstep
