#pragma once

#include <string>

#include <google/protobuf/empty.pb.h>
#include "agent/core/handler.h"
#include "agent/core/run_context.h"
#include "common/descriptor.h"
#include "proto/disk.pb.h"
#include "proto/named_file.pb.h"

namespace lockstep {

// Opens a test file that lies directly in `directory`, at a name that the user chose. With flags
// for writing, it refuses a file that is not Lockstep's to change: see named_file.proto.
Descriptor open_named_file(int directory, const pb::DiskFile& file, int flags, bool fresh,
                           RunContext& context);

// The queries' own work, for those that build on them.
pb::ClaimedFiles::File claim_file(const pb::ClaimFiles& query, pb::NamedFile named,
                                  RunContext& context);
google::protobuf::Empty remove_files(const pb::RemoveFiles& query, RunContext& context);

Handlers named_file_handlers();

}  // namespace lockstep
