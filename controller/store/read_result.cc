#include "controller/store/read_result.h"

#include <fmt/format.h>
#include <google/protobuf/util/json_util.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "common/error.h"
#include "common/files.h"
#include "common/text.h"
#include "common/units.h"
#include "controller/model/json_events.h"
#include "controller/store/running_result.h"

namespace lockstep {
namespace {

constexpr uint32_t kNewestFormat = 1;
constexpr uint64_t kMostObjectsOfAnySize = 100'000;
constexpr uint64_t kLeastBytesAnObject = 20;

// What one pass over JSON text can tell without keeping any of it.
struct JsonShape : JsonEvents {
  uint64_t objects = 0;
  uint64_t members = 0;
  uint64_t elements = 0;
  int depth = 0;
  bool in_format = false;
  // The number under the outermost object's "format".
  double format = 0;
  Fault fault;

  bool on_object_begin(Fault& /*fault*/) {
    ++objects;
    return ++depth > 0;
  }
  bool on_object_end(size_t /*size*/, Fault& /*fault*/) { return depth-- > 0; }
  bool on_array_end(size_t size, Fault& /*fault*/) {
    elements += size;
    return true;
  }
  bool on_key(Text key, size_t /*size*/, Fault& /*fault*/) {
    in_format = depth == 1 && key == "format";
    return ++members > 0;
  }
  bool on_int64(int64_t number, Text /*text*/, Fault& /*fault*/) {
    if (in_format) format = static_cast<double>(number);
    return true;
  }
};

JsonShape shape_of_json(std::string_view json) {
  boost::json::basic_parser<JsonShape> parser({});
  parser.write_some(false, json.data(), json.size(), parser.handler().fault);
  return parser.handler();
}

std::string why_unreadable(std::string_view json, const JsonShape& shape,
                           const std::string& parser_message) {
  if (json.empty()) return "is empty; copy it again, or find the run with 'lockstep runs'";
  if (json.starts_with("\xFF\xFE") || json.starts_with("\xFE\xFF")) {
    return "is UTF-16; save it as UTF-8";
  }
  const bool is_object = json.starts_with('{');
  if (is_object && shape.fault == boost::json::error::incomplete) {
    return "is truncated; copy it again, or find the run with 'lockstep runs'";
  }
  const double format = is_object ? shape.format : 0;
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

double memory_within_reach() {
  rlimit limit{};
  ::getrlimit(RLIMIT_AS, &limit);
  const double installed =
      static_cast<double>(::sysconf(_SC_PHYS_PAGES)) * static_cast<double>(::sysconf(_SC_PAGESIZE));
  return std::min(installed, static_cast<double>(limit.rlim_cur));
}

// A byte of JSON can take a hundred once it is parsed, so the file's size alone says little.
void refuse_if_too_large(const std::string& path, size_t bytes, const JsonShape& shape) {
  if (shape.objects > kMostObjectsOfAnySize && shape.objects > bytes / kLeastBytesAnObject) {
    throw bad_input(
        fmt::format("{} holds {} objects that are nearly empty, as no result does; give a file "
                    "that --json wrote",
                    path, shape.objects));
  }
  const auto needed =
      static_cast<double>((2 * bytes) + (200 * shape.objects) + (40 * shape.members) +
                          (8 * (shape.members + shape.elements)));
  if (needed <= memory_within_reach()) return;
  throw bad_input(fmt::format(
      "{} needs about {} of memory to read, and the limit here is {}; raise it (ulimit -v), or use "
      "a larger machine",
      path, format_bytes(needed), format_bytes(memory_within_reach())));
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

pb::Result parse_result(const std::string& path, std::string_view json) {
  json = without_bom(json);
  json = trim(json);
  const JsonShape shape = shape_of_json(json);
  refuse_if_too_large(path, json.size(), shape);
  google::protobuf::util::JsonParseOptions options;
  options.ignore_unknown_fields = true;
  pb::Result result;
  // Protobuf's parser takes more than JSON, and the memory for that has not been counted.
  const std::string fault = shape.fault
                                ? shape.fault.message()
                                : std::string(google::protobuf::util::JsonStringToMessage(
                                                  {json.data(), json.size()}, &result, options)
                                                  .message());
  if (const auto mended = fault.empty() ? std::nullopt : mend_running_result(json)) {
    if (trim(*mended) != json) return parse_result(path, *mended);
  }
  if (!fault.empty() || result.format() != kNewestFormat || result.status().empty()) {
    throw bad_input(path + " " + why_unreadable(json, shape, fault));
  }
  drop_unreal_figures(result);
  return result;
}

pb::Result read_result(const std::string& path) {
  try {
    return parse_result(path, read_file(path, kGiB));
  } catch (const std::bad_alloc&) {
    throw bad_input(
        fmt::format("{} needs more than the {} of memory allowed here; raise the limit (ulimit -v)",
                    path, format_bytes(memory_within_reach())));
  }
}

}  // namespace lockstep
