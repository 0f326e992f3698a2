#pragma once

#include "controller/search/trial.h"
#include "controller/session/session.h"
#include "controller/storage/setup.h"

namespace lockstep {

// What differs where a target holds objects.

// Bytes cost money there, so no search takes more for a ballast, or for a set, unless told to.
inline constexpr double kUsualObjectBytes = 30.0 * kGiB;

// Sends this user's keys to those hosts that work on objects, unless others could overhear.
void send_object_keys(Session& session, const HostTargets& targets);
// Throws bad_input for what has no meaning on objects.
void refuse_on_objects(const std::string& family, const Settings& settings);
// For objects of up to that size.
void require_sound_parts(uint64_t object_bytes, uint64_t part_bytes);

}  // namespace lockstep
