#pragma once

#include <optional>
#include <string>
#include "proto/result.pb.h"

namespace lockstep {

// By the unit that its name ends in: "_bytes", "_ns", "_s", "_share", "_per_s".
std::string format_quantity(const std::string& name, double value);

// A finding's message, from its cause and its facts. Nothing if it lacks one of them, as it does in
// an old result. `reword` puts the remedy's options in another tool's words.
std::optional<std::string> word_finding(const pb::Finding& finding, const pb::Measurement& figure,
                                        std::string (*reword)(const std::string&) = nullptr);

}  // namespace lockstep
