#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include "controller/session/session.h"
#include "controller/storage/setup.h"
#include "proto/target.pb.h"

namespace lockstep {

// How the hosts reach a TARGET, and which of them reach the same files.
struct TargetSurvey {
  HostTargets targets;
  std::map<size_t, pb::TargetFacts> facts;
  // Hosts with equal numbers see, and may read, each other's directories.
  std::map<size_t, size_t> groups;
  // Where the TARGET is a user's own file or device: its size.
  std::optional<uint64_t> foreign_bytes;

  // Where the observers find the target, on the server. Empty where none does.
  std::string observed_dir;

  template <typename Holds>
  bool all_of(const Holds& holds) const {
    return std::ranges::all_of(facts,
                               [&](const auto& host) { return std::invoke(holds, host.second); });
  }
  bool has_hidden_cache() const { return !all_of(std::not_fn(&pb::TargetFacts::has_hidden_cache)); }
  bool is_on_a_server() const {
    return !all_of([](const pb::TargetFacts& own) { return !own.mount().network(); });
  }
  void require_directory() const {
    if (foreign_bytes)
      throw bad_input(targets.begin()->second + " is not a directory; give one to work in");
  }
};

struct SurveyRules {
  // --mixed-targets.
  bool may_differ = false;
  // False where nothing may be made or swept in the target.
  bool may_write = true;
};

// Looks at the target from every host, and records each one's mount in its inventory. Throws
// bad_input, naming the host, where one would measure something other than the rest.
TargetSurvey survey_targets(Session& session, const HostTargets& targets, SurveyRules rules);

}  // namespace lockstep
