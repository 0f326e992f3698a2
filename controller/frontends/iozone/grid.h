#pragma once

#include <cstdint>
#include <vector>

#include "controller/families/disk/pass_table.h"
#include "controller/frontends/iozone/request.h"

namespace lockstep::iozone {

// One row of the table, or one worker count of throughput mode: every pass runs on it.
using Cell = GridCell;

uint64_t most_workers(const Request& request);
bool sweeps(const Request& request);
// These throw bad_input for a range that is upside down.
std::vector<uint64_t> file_axis(const Request& request);
std::vector<uint64_t> record_axis(const Request& request);
GridAxes axes_of(const Request& request);
// In running order.
std::vector<Cell> grid(const Request& request);

}  // namespace lockstep::iozone
