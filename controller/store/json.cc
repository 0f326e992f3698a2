#include "controller/store/json.h"

#include <google/protobuf/stubs/common.h>
#include <google/protobuf/util/json_util.h>

#include "common/error.h"

namespace lockstep {

std::string message_json(const google::protobuf::Message& message) {
  google::protobuf::util::JsonPrintOptions options;
#if GOOGLE_PROTOBUF_VERSION >= 5026000
  bool& print_zeros = options.always_print_fields_with_no_presence;
#else
  bool& print_zeros = options.always_print_primitive_fields;
#endif
  // On a list of objects, protobuf would add an empty "values" to each.
  print_zeros = message.GetDescriptor() != google::protobuf::ListValue::descriptor();
  options.preserve_proto_field_names = true;
  std::string json;
  const auto status = google::protobuf::util::MessageToJsonString(message, &json, options);
  if (!status.ok()) throw failure("cannot write the result as JSON: " + status.ToString());
  return json;
}

std::string render_json(const pb::Result& result) { return message_json(result) + "\n"; }

}  // namespace lockstep
