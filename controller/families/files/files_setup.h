#pragma once

#include <map>
#include <string>
#include <vector>

#include "controller/storage/preflight.h"
#include "proto/tree.pb.h"

namespace lockstep {

// In the order of TreeJob::Operation.
const std::vector<std::string>& files_test_names();
Options files_options();

// "stat:70+read:30", as TreeJob's weights. Throws bad_input.
std::vector<double> parse_operation_mix(std::string_view text);

// One point of a sweep over many files.
struct FilesSetup {
  Settings settings;
  std::vector<DiskClient> clients;
  std::vector<pb::TreeJob::Operation> tests;
  std::vector<pb::WeightedSize> sizes;
  // For each worker: what an untimed write makes, and where a timed one stops at the latest.
  uint64_t files = 0;
  uint64_t most_files = 0;
  Params params;

  // Known from the preflight on.
  TargetSurvey targets;
  // With --existing: by host, for those that have a part.
  struct Part {
    pb::ScanTree query;
    uint64_t files = 0;
  };
  std::map<size_t, Part> parts;
  pb::TreeSkips skips;
  // Of a file; with --existing, from a sample.
  double mean_bytes = 0;

  bool existing() const { return settings.flag("existing"); }
  bool has_test(pb::TreeJob::Operation test) const { return std::ranges::count(tests, test) > 0; }
  Unit unit_of(pb::TreeJob::Operation test) const;
  // 0 where the most is to be found.
  uint64_t accelerators() const {
    return settings.text("accelerators") == "each-host" ? clients.size()
                                                        : settings.number("accelerators");
  }
  // Writes end by the clock.
  bool writes_for_a_time() const;
  void set_sizes(std::vector<pb::WeightedSize> mix);
};

// Throws bad_input for settings that cannot work.
FilesSetup read_files_setup(const Settings& point, const std::string& target,
                            const std::vector<HostSpec>& hosts, bool own_threads);

}  // namespace lockstep
