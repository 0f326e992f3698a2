#pragma once

#include <functional>
#include <vector>

#include "controller/families/files/files_setup.h"
#include "controller/storage/source.h"

namespace lockstep {

// A timed phase that has run.
struct TreePhase {
  Group group;
  // By host.
  std::map<size_t, pb::TreeJob> jobs;
  GroupRecord record;
  // All workers together: what a rate offered, or accelerators would take.
  double offered_ops_per_s = 0;
  double offered_bytes_per_s = 0;
  std::function<SecondLook(const pb::Measurement&)> second_look;
};

// Its figures, judged. A mix has one for each operation, and the total comes first.
std::vector<pb::Measurement> tree_figures(TreePhase phase, const FilesSetup& setup);

}  // namespace lockstep
