#pragma once

#include <google/protobuf/any.pb.h>

#include <string>
#include <tuple>

#include "common/error.h"

namespace lockstep {

// Jobs, queries and their answers travel as Any, so that the protocol names no workload.
using Any = google::protobuf::Any;

inline Any pack(const google::protobuf::Message& message) {
  Any any;
  std::ignore = any.PackFrom(message);
  return any;
}

// "lockstep.pb.FileJob".
inline std::string type_name(const Any& any) {
  return any.type_url().substr(any.type_url().rfind('/') + 1);
}

template <typename Message>
Message unpack(const Any& any) {
  Message message;
  if (!any.UnpackTo(&message)) {
    throw failure("got a malformed " + std::string(Message::descriptor()->full_name()));
  }
  return message;
}

}  // namespace lockstep
