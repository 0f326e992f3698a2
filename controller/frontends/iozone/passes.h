#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "controller/families/disk/pass_table.h"
#include "controller/frontends/iozone/request.h"

namespace lockstep::iozone {

// One timed pass over the file: a column of the table, or a block of throughput mode.
struct Pass {
  std::string_view name;
  // The number that -i takes.
  uint64_t test;
  // -+n skips it.
  bool second;
  // What table mode calls it, in the -R report and in the sheet.
  std::string_view report_title;
  std::string_view sheet_title;
  // What throughput mode calls it, in its block and in the -R report.
  std::string_view block_name;
  std::string_view row_label;
  // The file of -Q, less its ".dat".
  std::string_view latency_file;

  const DiskPass& work() const { return disk_pass(name); }
};

// The passes of the tests that will run, in order. Those that -+n skips are among them, since
// reports show them as zeros.
std::vector<const Pass*> selected_passes(const Request& request);
// By a measurement's test.
const Pass& pass_of_test(std::string_view test);
bool is_skipped(const Request& request, const Pass& pass);
// Why the test cannot run, to follow "test 8 ". Empty if it can.
std::string obstacle_to(const Request& request, uint64_t test);

}  // namespace lockstep::iozone
