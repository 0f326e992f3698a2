#pragma once

#include <google/protobuf/empty.pb.h>

#include "agent/core/run_context.h"
#include "proto/nfs.pb.h"

namespace lockstep {

// See nfs.proto.
google::protobuf::Empty remount(const pb::Remount& query, RunContext& context);
google::protobuf::Empty restore_mount(const pb::RestoreMount& query, RunContext& context);

}  // namespace lockstep
