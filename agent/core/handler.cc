#include "agent/core/handler.h"

#include <fmt/format.h>
#include "common/version.h"

namespace lockstep {

void refuse_unknown_fields(const google::protobuf::Message& message) {
  const std::unique_ptr<google::protobuf::Message> known(message.New());
  known->CopyFrom(message);
  known->DiscardUnknownFields();
  if (known->ByteSizeLong() != message.ByteSizeLong()) {
    throw bad_input(fmt::format(
        "the agent, version {}, doesn't know an option of this {}; upgrade it or drop the option",
        release_version(), message.GetDescriptor()->name()));
  }
}

}  // namespace lockstep
