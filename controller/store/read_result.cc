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
#include "controller/store/json_shape.h"
#include "controller/store/running_result.h"

namespace lockstep {
namespace {

constexpr uint32_t kNewestFormat = 1;
constexpr uint64_t kMostObjectsOfAnySize = 100'000;
constexpr uint64_t kLeastBytesAnObject = 20;

std::string why_unreadable(std::string_view json, const JsonShape& shape,
                           const std::string& parser_message) {
  if (json.empty()) return "is empty; copy it again, or find the run with 'lockstep runs'";
  if (json.starts_with("\xFF\xFE") || json.starts_with("\xFE\xFF")) {
    return "is UTF-16; save it as UTF-8";
  }
  const bool is_object = json.starts_with('{');
  if (is_object && shape.unclosed) {
    return "is truncated; copy it again, or find the run with 'lockstep runs'";
  }
  const double format = is_object ? shape.format.value_or(0) : 0;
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
  const auto needed = static_cast<double>((2 * bytes) + (200 * shape.objects) +
                                          (40 * shape.members) + (8 * shape.commas));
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
  if (json.starts_with("\xEF\xBB\xBF")) json.remove_prefix(3);
  json = trim(json);
  const JsonShape shape = shape_of_json(json);
  refuse_if_too_large(path, json.size(), shape);
  google::protobuf::util::JsonParseOptions options;
  options.ignore_unknown_fields = true;
  pb::Result result;
  const auto status =
      google::protobuf::util::JsonStringToMessage({json.data(), json.size()}, &result, options);
  if (const auto mended = status.ok() ? std::nullopt : mend_running_result(json)) {
    if (trim(*mended) != json) return parse_result(path, *mended);
  }
  if (!status.ok() || result.format() != kNewestFormat || result.status().empty()) {
    throw bad_input(path + " " + why_unreadable(json, shape, std::string(status.message())));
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
