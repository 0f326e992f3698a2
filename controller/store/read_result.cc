#include "controller/store/read_result.h"

#include <fmt/format.h>
#include <google/protobuf/util/json_util.h>

#include <cmath>

#include "common/error.h"
#include "common/files.h"
#include "common/text.h"
#include "common/units.h"

namespace lockstep {
namespace {

constexpr uint32_t kNewestFormat = 1;

// Whether the text ends inside a string, an object or a list.
bool ends_unclosed(std::string_view json) {
  int64_t depth = 0;
  bool in_string = false;
  for (size_t at = 0; at < json.size(); ++at) {
    if (json[at] == '"') in_string = !in_string;
    if (json[at] == '\\') ++at;
    if (in_string || at == json.size()) continue;
    if (json[at] == '{' || json[at] == '[') ++depth;
    if (json[at] == '}' || json[at] == ']') --depth;
  }
  return in_string || depth > 0;
}

// The number under "format", whatever the rest of the object holds; 0 for none.
double claimed_format(const std::string& json) {
  google::protobuf::Struct object;
  if (!google::protobuf::util::JsonStringToMessage(json, &object).ok()) return -1;
  const auto format = object.fields().find("format");
  return format == object.fields().end() ? 0 : format->second.number_value();
}

std::string why_unreadable(const std::string& json, const std::string& parser_message) {
  if (json.empty()) return "is empty; copy it again, or find the run with 'lockstep runs'";
  if (json.starts_with("\xFF\xFE") || json.starts_with("\xFE\xFF")) {
    return "is UTF-16; save it as UTF-8";
  }
  const bool is_object = json.starts_with('{');
  if (is_object && ends_unclosed(json)) {
    return "is truncated; copy it again, or find the run with 'lockstep runs'";
  }
  const double format = is_object ? claimed_format(json) : 0;
  if (format > kNewestFormat) {
    return fmt::format(
        "has the newer format {}, and this version reads format {}; upgrade Lockstep", format,
        kNewestFormat);
  }
  if (format == 0 || parser_message.empty()) {
    return "is not a Lockstep result; give a file that --json wrote";
  }
  return fmt::format("is damaged ({}); copy it again",
                     parser_message.substr(0, std::min<size_t>(parser_message.find('\n'), 100)));
}

// JSON can spell "NaN", which no verdict may take for a figure.
void drop_unreal_figures(pb::Result& result) {
  const auto drop = [](auto& figure) {
    if (!std::isfinite(figure.value())) figure.clear_value();
  };
  for (pb::Measurement& measurement : *result.mutable_results()) {
    drop(measurement);
    for (pb::HostFigure& host : *measurement.mutable_hosts()) drop(host);
    for (pb::PairFigure& pair : *measurement.mutable_pairs()) drop(pair);
  }
}

}  // namespace

pb::Result read_result(const std::string& path) {
  std::string json = read_file(path, kGiB);
  if (json.starts_with("\xEF\xBB\xBF")) json.erase(0, 3);
  json = trim(json);
  google::protobuf::util::JsonParseOptions options;
  options.ignore_unknown_fields = true;
  pb::Result result;
  const auto status = google::protobuf::util::JsonStringToMessage(json, &result, options);
  if (!status.ok() || result.format() != kNewestFormat || result.status().empty()) {
    throw bad_input(path + " " + why_unreadable(json, std::string(status.message())));
  }
  drop_unreal_figures(result);
  return result;
}

}  // namespace lockstep
