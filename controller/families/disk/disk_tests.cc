#include "controller/families/disk/disk_tests.h"

#include <algorithm>

namespace lockstep {

const std::vector<DiskTest>& disk_tests() {
  using Job = pb::FileJob;
  static const std::vector<DiskTest> kTests = {
      {.name = "write", .access = Job::WRITE, .pattern = Job::SEQUENTIAL, .creates = true},
      {"read", Job::READ, Job::SEQUENTIAL},
      {"rewrite", Job::WRITE, Job::SEQUENTIAL},
      {.name = "reread", .access = Job::READ, .pattern = Job::SEQUENTIAL, .always_warm = true},
      {"randread", Job::READ, Job::RANDOM},
      {"randwrite", Job::WRITE, Job::RANDOM},
      {"backread", Job::READ, Job::BACKWARD},
      {"strideread", Job::READ, Job::STRIDED},
      {"recrewrite", Job::WRITE, Job::SAME_BLOCK},
      {"mixed", Job::MIXED, Job::RANDOM},
      {"copy", Job::COPY, Job::SEQUENTIAL},
      {.name = "cachesize", .access = Job::READ, .pattern = Job::SEQUENTIAL, .always_warm = true},
  };
  return kTests;
}

const DiskTest& disk_test(const std::string& name) {
  return *std::ranges::find(disk_tests(), name, &DiskTest::name);
}

}  // namespace lockstep
