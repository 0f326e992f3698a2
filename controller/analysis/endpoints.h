#pragma once

#include "controller/model/group.h"

namespace lockstep {

// For a figure of object storage: its time to the first byte, each endpoint's part, and the
// findings `throttled`, `retried` and `slow-gateway`.
void add_endpoint_evidence(pb::Measurement& figure, const GroupRecord& record);

}  // namespace lockstep
