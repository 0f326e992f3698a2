#include "controller/store/json.h"

#include <google/protobuf/stubs/common.h>
#include <google/protobuf/util/field_mask_util.h>
#include <google/protobuf/util/json_util.h>
#include <algorithm>

#include "common/error.h"

namespace lockstep {
namespace {

using google::protobuf::Message;

constexpr int kHostsAtOnce = 100;

std::string json_in_one_piece(const Message& message) {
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

template <typename Whole>
Whole copy_without(const Whole& whole, std::initializer_list<const char*> names) {
  using google::protobuf::util::FieldMaskUtil;
  auto fields = FieldMaskUtil::GetFieldMaskForAllFields<Whole>();
  for (const char* name : names)
    fields.mutable_paths()->erase(std::ranges::find(fields.paths(), name));
  Whole copy;
  FieldMaskUtil::MergeMessageTo(whole, fields, {}, &copy);
  return copy;
}

// The list of that name holds one blank entry, which gives way to those.
void fill_list(std::string& json, const std::string& name, const Message& blank,
               const std::string& entries) {
  const std::string opening = "\"" + name + "\":[";
  const std::string entry = json_in_one_piece(blank);
  json.replace(json.find(opening + entry) + opening.size(), entry.size(), entries);
}

// protobuf takes some forty times the size of the text to write it, so a fleet goes in parts.
template <typename Whole>
std::string json_of_hosts(const Whole& whole) {
  constexpr std::string_view kOpening = R"("hosts":[)";
  const std::string empty = json_in_one_piece(Whole());
  const size_t before = empty.find(kOpening) + kOpening.size();
  std::string entries;
  for (int first = 0; first < whole.hosts_size(); first += kHostsAtOnce) {
    Whole part;
    part.mutable_hosts()->Add(
        whole.hosts().begin() + first,
        whole.hosts().begin() + std::min(first + kHostsAtOnce, whole.hosts_size()));
    const std::string text = json_in_one_piece(part);
    entries.append(first > 0 ? "," : "").append(text, before, text.size() - empty.size());
  }
  return entries;
}

std::string json_of_figure(const pb::Measurement& figure) {
  if (figure.hosts_size() <= kHostsAtOnce) return json_in_one_piece(figure);
  pb::Measurement outline = copy_without(figure, {"hosts"});
  const pb::HostFigure& blank = *outline.add_hosts();
  std::string json = json_in_one_piece(outline);
  fill_list(json, "hosts", blank, json_of_hosts(figure));
  return json;
}

std::string json_of_result(const pb::Result& result) {
  const auto is_wide = [](const auto& whole) { return whole.hosts_size() > kHostsAtOnce; };
  if (!is_wide(result) && std::ranges::none_of(result.results(), is_wide))
    return json_in_one_piece(result);
  pb::Result outline = copy_without(result, {"hosts", "results"});
  outline.add_hosts();
  outline.add_results();
  std::string json = json_in_one_piece(outline);
  std::string figures;
  for (const pb::Measurement& figure : result.results())
    figures.append(figures.empty() ? "" : ",").append(json_of_figure(figure));
  fill_list(json, "results", outline.results(0), figures);
  fill_list(json, "hosts", outline.hosts(0), json_of_hosts(result));
  return json;
}

}  // namespace

std::string message_json(const Message& message) {
  if (const auto* result = dynamic_cast<const pb::Result*>(&message))
    return json_of_result(*result);
  const auto* figure = dynamic_cast<const pb::Measurement*>(&message);
  return figure != nullptr ? json_of_figure(*figure) : json_in_one_piece(message);
}

pb::Result without_figures(const pb::Result& result) { return copy_without(result, {"results"}); }

std::string render_json(const pb::Result& result) { return message_json(result) + "\n"; }

}  // namespace lockstep
