#include "controller/store/json.h"

#include <google/protobuf/util/json_util.h>

#include "common/error.h"

namespace lockstep {

std::string message_json(const google::protobuf::Message& message) {
  google::protobuf::util::JsonPrintOptions options;
  // On a list of objects, protobuf would add an empty "values" to each.
  options.always_print_primitive_fields =
      message.GetDescriptor() != google::protobuf::ListValue::descriptor();
  options.preserve_proto_field_names = true;
  std::string json;
  const auto status = google::protobuf::util::MessageToJsonString(message, &json, options);
  if (!status.ok()) throw failure("cannot write the result as JSON: " + status.ToString());
  return json;
}

std::string render_json(const pb::Result& result) { return message_json(result) + "\n"; }

}  // namespace lockstep
