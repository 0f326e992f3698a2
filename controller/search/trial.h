#pragma once

#include <optional>
#include <string>
#include <vector>
#include "controller/model/group.h"
#include "controller/model/options.h"
#include "proto/result.pb.h"

namespace lockstep {

using Figures = std::vector<pb::Measurement>;

// What to run: the user's options, and what the searches above it have chosen.
struct Trial {
  Settings settings;
  // Without the family's name. One that is not measured has only one.
  std::vector<std::string> tests;
  // The test that follows on the same files, if any.
  std::string next_test;
  Role role = Role::kMeasured;
  // Shown in place of the test, unless it is measured.
  std::string purpose;

  // Each of these, where it is set, takes the place of what the settings say.
  // 0 is one pass.
  std::optional<Nanos> duration;
  // All workers together. 0 is as fast as possible.
  std::optional<double> ops_per_s;
  // The bytes of all workers' files, and how many of them to use. The set rounds both.
  uint64_t working_set = 0;
  uint64_t part = 0;
  uint64_t accelerators = 0;
  // The user gave no size, so one may be chosen to suit a cache.
  bool is_size_open = false;
  // Before it reads and after it writes, its files are pushed out of a hidden cache.
  bool has_ballast = false;
  // A probe that is held against a cold figure, and so must be seen to be cold too.
  bool is_compared = false;

  const std::string& test() const { return tests.at(0); }
  // One pass of that test, for a search to steer by.
  Trial probe(const std::string& name, const std::string& why) const {
    return {.settings = settings,
            .tests = {name},
            .role = Role::kProbe,
            .purpose = why,
            .duration = 0ns,
            .working_set = working_set,
            .is_size_open = is_size_open,
            .has_ballast = has_ballast};
  }
  // The same as fast as can be, with no figure.
  Trial preparation(const std::string& name, const std::string& why) const {
    Trial trial = probe(name, why);
    trial.role = Role::kUnmeasured;
    trial.ops_per_s = 0;
    return trial;
  }
};

// A cache behind the clients, as far as writing past it has shown it.
struct OutgrownCache {
  bool is_outgrown = false;
  double cache_bytes = 0;
  // Of cold reads: the most that it may be, and the best guess.
  double bytes_per_s = 0;
  double likely_bytes_per_s = 0;
  // What is left of the space that outgrowing may take.
  double room_bytes = 0;
};

// What a search may know of a trial's files.
struct SetFacts {
  uint64_t hosts = 0;
  uint64_t workers = 0;
  // The bytes of one operation.
  double operation_bytes = 0;
  // The working set that the user asked for, or 0.
  uint64_t given_bytes = 0;
  double space_bytes = 0;
  // --depth has an effect.
  bool queues = false;
  bool holds_objects = false;
  // Every host is sure to take direct I/O. It is known once the run has begun.
  bool has_direct = false;
  // The first test that reads the files' contents cold. Empty if there is none.
  std::string cold_read;
  // Of the tests that end by the clock.
  Nanos longest{0};

  // The rest is known once the run has begun. The largest working set that there is room for:
  uint64_t most_bytes = 0;
  // The least that fills some client's memory.
  uint64_t memory_bytes = 0;
  uint64_t most_accelerators = 0;
  // By host: the share of the working set that lies on its machine.
  std::vector<std::pair<std::string, double>> machine_shares;
};

}  // namespace lockstep
