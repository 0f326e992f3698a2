#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>
#include "controller/model/host.h"

namespace lockstep {

// The places of the hosts that a test's `on` chooses, in order; all of them if it is empty. It is a
// list of names, "node[01-04],login", or of labels, "rack=b,role=client". A host must have each of
// the keys, with one of the values given for it. Or it is a share, "0-20%",
// spread over the list; shares that do not overlap have no host in common. Throws bad_input where
// it chooses none.
std::vector<size_t> select_hosts(const std::vector<HostSpec>& hosts, std::string_view on);

// The keys of the labels that it chooses by, in lower case.
std::set<std::string> labels_selected_by(std::string_view on);

}  // namespace lockstep
