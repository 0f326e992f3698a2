#pragma once

#include <string>
#include <vector>
#include "common/text.h"
#include "controller/model/host.h"
#include "controller/model/options.h"
#include "controller/model/plan.h"
#include "proto/result.pb.h"

namespace lockstep {

struct FleetSpec;

// A kind of test: a command, and a kind of entry in a plan file.
struct Family {
  std::string name;
  std::string summary;
  // Whole command lines, for --help.
  std::vector<std::string> examples;
  // Its own. Those for hosts and outputs are added to them.
  Options options;
  // The few of them that most runs need, with spaces between. Empty for all.
  std::string usual_options;
  // Its arguments are TARGETs: this few, and this many.
  size_t least_targets = 0;
  size_t most_targets = 0;
  // Options that name a directory, which agents started for this run must be allowed.
  std::vector<std::string> directory_options;
  // With no host option.
  size_t default_local_agents = 1;
  // Throws bad_input for settings that cannot work. TARGETs are absolute by now.
  Plan (*make_plan)(const Settings& settings, const std::vector<HostSpec>& hosts) = nullptr;
  // What its command prints in place of the usual summary, if anything.
  std::string (*summarise)(const pb::Result& result) = nullptr;
  // For what its options add to the fleet: grants, or hosts of their own. It comes before
  // make_plan.
  void (*shape_fleet)(const Settings& settings, FleetSpec& fleet) = nullptr;
  // In place of the usual reading of a TARGET, and of that word in --help.
  std::string (*resolve_target)(const std::string& target) = nullptr;
  std::string target_word = "TARGET";
  // An option that its command takes as the argument before those.
  std::string first_argument;
  // False for one that only a front end of its own starts.
  bool has_command = true;
  // The user causes faults while it runs. So it goes on when a host is lost, and is never repeated
  // unrecorded as another test's load.
  bool expects_faults = false;
};

inline std::vector<std::string> usual_options_of(const Family& family) {
  std::vector<std::string> names = split_words(family.usual_options);
  if (!names.empty()) return names;
  for (const Option& option : family.options) names.push_back(option.name);
  return names;
}

}  // namespace lockstep
