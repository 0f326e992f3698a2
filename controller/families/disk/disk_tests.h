#pragma once

#include <string>
#include <vector>

#include "proto/file_job.pb.h"

namespace lockstep {

// A named combination of what is done to each block and in which order.
struct DiskTest {
  std::string name;
  pb::FileJob::Access access;
  pb::FileJob::Pattern pattern;
  // It makes its files. Every other test needs whole ones.
  bool creates = false;
  // It is warm whatever --cache says.
  bool always_warm = false;

  bool changes_file() const { return access == pb::FileJob::WRITE || access == pb::FileJob::MIXED; }
  bool reads_file() const { return access != pb::FileJob::WRITE; }
  bool writes() const { return access != pb::FileJob::READ; }
};

const std::vector<DiskTest>& disk_tests();
const DiskTest& disk_test(const std::string& name);

}  // namespace lockstep
