#pragma once

#include <string>

#include "proto/result.pb.h"

namespace lockstep {

std::string render_json(const pb::Result& result);
pb::Result without_figures(const pb::Result& result);
// Any message, in the same manner, on one line with no line end.
std::string message_json(const google::protobuf::Message& message);

}  // namespace lockstep
