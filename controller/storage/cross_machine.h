#pragma once

#include <string>
#include <vector>

namespace lockstep {

// Given each worker's machine, says for each worker whose file it should read. Every file gets one
// reader, and as many as possible get one on another machine, whose cache has never seen them.
std::vector<size_t> cross_machine_writers(const std::vector<std::string>& machines);

}  // namespace lockstep
