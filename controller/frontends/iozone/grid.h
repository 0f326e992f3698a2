#pragma once

#include <compare>
#include <cstdint>
#include <vector>

#include "controller/frontends/iozone/request.h"

namespace lockstep::iozone {

// One row of the table, or one worker count of throughput mode: every pass runs on it.
struct Cell {
  uint64_t file_kib = 0;
  uint64_t record_kib = 0;
  uint64_t workers = 1;

  auto operator<=>(const Cell&) const = default;
};

uint64_t most_workers(const Request& request);
bool sweeps(const Request& request);
// These throw bad_input for a range that is upside down.
std::vector<uint64_t> file_axis(const Request& request);
std::vector<uint64_t> record_axis(const Request& request);
// In running order.
std::vector<Cell> grid(const Request& request);

}  // namespace lockstep::iozone
