#pragma once

#include <string>
#include <vector>

#include "proto/history.pb.h"

namespace lockstep {

// For each, its test and whatever tells it from the others of that test: "disk.read (block 4 KiB)".
std::vector<std::string> labels_of(const std::vector<const pb::FigureHistory*>& subjects);

}  // namespace lockstep
