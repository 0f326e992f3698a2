#pragma once

#include <cstdint>
#include <string_view>

namespace lockstep {

// What could be allocated without swapping or passing a cgroup's limit.
uint64_t available_memory_bytes();
// Throws bad_input if that is less than `bytes`. `remedy` names the options to lower.
void require_memory(double bytes, std::string_view remedy);
// Memory that is bound to a node cannot spill to another.
void require_memory_on_node(unsigned node, double bytes);

}  // namespace lockstep
