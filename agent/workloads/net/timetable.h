#pragma once

#include <memory>
#include <vector>

#include "agent/core/workload.h"
#include "proto/net.pb.h"

namespace lockstep {

// For each worker, the places in the job of the ends that it serves, in order. Without a timetable
// each has one.
std::vector<std::vector<int>> seat_ends(const pb::NetJob& job);

std::unique_ptr<Task> one_after_another(std::vector<std::unique_ptr<Task>> tasks);

// Leaves only each track's totals. A timetable has a track for every peer, and is of round trips,
// which are read from the histograms.
void drop_progress_logs(pb::Record& record);

}  // namespace lockstep
