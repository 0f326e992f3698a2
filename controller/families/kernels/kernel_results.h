#pragma once

#include "controller/families/kernels/kernel_layout.h"
#include "controller/model/group.h"
#include "proto/result.pb.h"

namespace lockstep {

// A phase that has run. `hosts` and `jobs` are parallel; the record lacks any host that was lost.
struct KernelRun {
  const KernelChoice& choice;
  const std::vector<KernelHost>& hosts;
  const KernelJobs& jobs;
  const Group& phase;
  const GroupRecord& record;

  // Its place in `hosts` and `jobs`.
  size_t place_of(const HostRecord& host) const;
};

// One measurement or, for mem.caches, one for each level.
std::vector<pb::Measurement> kernel_results(const KernelRun& run);
std::vector<pb::Measurement> cache_results(const KernelRun& run);

}  // namespace lockstep
