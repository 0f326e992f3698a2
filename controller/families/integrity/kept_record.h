#pragma once

#include <optional>
#include <string>

#include "proto/integrity.pb.h"

namespace lockstep {

// A durability test's record, among the controller's own files, by the TARGET and the name of
// --keep.
std::string kept_record_path(const std::string& target, const std::string& name);
// It outlasts a power cut once this returns.
void save_kept_record(const std::string& path, const pb::DurabilityRecord& record);
void forget_kept_record(const std::string& target, const std::string& name);
// Nothing if there is none. Throws bad_input for one that is damaged.
std::optional<pb::DurabilityRecord> load_kept_record(const std::string& path);

}  // namespace lockstep
