#pragma once

#include <string>
#include <vector>

namespace lockstep {

// The hosts of an expression of ClusterShell's, such as @compute!@gpu, by asking its nodeset.
std::vector<std::string> expand_node_set(const std::string& expression);

}  // namespace lockstep
