#pragma once

#include <map>
#include <string>
#include <vector>

#include "controller/families/kernels/kernel_tests.h"
#include "controller/model/options.h"
#include "proto/kernel.pb.h"

namespace lockstep {

// One case of one test, at one point of the sweep.
struct KernelChoice {
  KernelTest test;
  std::string variant;
  Settings point;
  size_t clients = 1;

  // Whether the option, which may be another family's, has any effect on this test.
  bool takes(const std::string& option) const;
  // Its value if the user gave one and it has an effect; otherwise 0.
  uint64_t given(const std::string& option) const;
  // Equal for choices that would do the same work.
  std::string key() const;
};

// An agent that takes part.
struct KernelHost {
  size_t host = 0;
  std::string name;
  std::string machine_id;
  pb::KernelFacts facts;
};

// A job for each host, in their order. They differ only in their threads and CPUs.
using KernelJobs = std::vector<pb::KernelJob>;

// Fills in what the user left open from what the hosts have, sharing out a machine among its
// agents. There is one set of jobs, or one for each size of a test that has its own range of sizes.
// Throws bad_input for work that doesn't fit.
std::vector<KernelJobs> lay_out_kernel(const KernelChoice& choice,
                                       const std::vector<KernelHost>& hosts);

}  // namespace lockstep
