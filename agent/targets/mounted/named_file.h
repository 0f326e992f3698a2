#pragma once

#include <string>

#include <google/protobuf/empty.pb.h>
#include "agent/core/run_context.h"
#include "common/descriptor.h"
#include "proto/disk.pb.h"
#include "proto/named_file.pb.h"

namespace lockstep {

// Opens a test file that lies directly in `directory`, at a name that the user chose. With flags
// for writing, it refuses a file that is not Lockstep's to change: see named_file.proto.
Descriptor open_named_file(int directory, const pb::DiskFile& file, int flags, bool fresh,
                           RunContext& context);

// For a regular file beneath a target, or a missing one. With `write`, it creates or borrows the
// file, or else refuses it. The place learns what a later runner needs to know the file again.
pb::FoundFiles::File claim_file(pb::FilePlace& place, bool write, RunContext& context);
// Removes the file if Lockstep made it, and empties it if it was borrowed.
void remove_named_file(const pb::FilePlace& place, RunContext& context);

}  // namespace lockstep
