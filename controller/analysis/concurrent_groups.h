#pragma once

#include <vector>
#include "controller/model/group.h"
#include "proto/result.pb.h"

namespace lockstep {

// For the groups of one phase. A counter that agents of one machine see, such as a device's bytes,
// is made to span the work of them all. Where several groups see it, it is divided among them by
// what each moved, so that its evidence holds for all or for none; a group that was told to use a
// cache comes last. Each also learns when the first of the others ended.
void share_counters(const std::vector<Group>& groups, std::vector<GroupRecord>& records);

// Adds `company-left`, or a note where another group's end cut this one short. `ends_s` is the end
// of the headline's window.
void judge_overlap(pb::Measurement& measurement, const Group& group, const GroupRecord& record,
                   double ends_s);

}  // namespace lockstep
