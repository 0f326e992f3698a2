#pragma once

#include <string>
#include <vector>
#include "controller/model/host.h"
#include "controller/model/options.h"
#include "controller/model/plan.h"
#include "proto/result.pb.h"

namespace lockstep {

// A kind of test: a command, and a kind of entry in a plan file.
struct Family {
  std::string name;
  std::string summary;
  // Whole command lines, for --help.
  std::vector<std::string> examples;
  // Its own. Those for hosts and outputs are added to them.
  Options options;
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
};

}  // namespace lockstep
