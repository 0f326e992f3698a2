#include "controller/frontends/iozone/remarks.h"

#include <fmt/format.h>

#include <map>

#include "common/text.h"
#include "controller/frontends/iozone/text.h"
#include "controller/model/run_status.h"
#include "controller/report/params.h"
#include "controller/report/summary.h"

namespace lockstep::iozone {
namespace {

std::string in_iozone_words(std::string message) {
  static const std::map<std::string, std::string> kFlagsByOption = {
      {"--block", "-r"},         {"--depth", "-k"},        {"--direct", "-I"},  {"--dsync", "-+D"},
      {"--duration", "-s"},      {"--no-stonewall", "-x"}, {"--remount", "-U"}, {"--size", "-s"},
      {"--ssh-command", "$RSH"}, {"--threads", "-t"},      {"--verify", "-+d"}};
  for (const auto& [option, flag] : kFlagsByOption) {
    for (size_t at = 0; (at = message.find(" " + option, at)) != std::string::npos;) {
      message.replace(++at, option.size(), flag);
    }
  }
  return message;
}

}  // namespace

std::string closing_remarks(const pb::Result& result) {
  struct Occurrences {
    size_t passes = 0;
    std::string last;
  };
  std::map<std::string, Occurrences> by_code;
  for (const pb::Measurement& measurement : result.results()) {
    for (const pb::Finding& finding : measurement.findings()) {
      Occurrences& seen = by_code[finding.code()];
      ++seen.passes;
      seen.last = fmt::format("{} ({}): {}", measurement.test(),
                              describe_params(measurement, {"size", "block"}), finding.message());
    }
  }
  std::string text;
  for (const auto& [code, seen] : by_code) {
    text += remark(fmt::format("{} in {} of {} passes, such as {}", code, seen.passes,
                               result.results_size(), seen.last));
  }
  for (const std::string& line : split(render_errors(result), '\n')) {
    if (!line.empty()) text += remark(in_iozone_words(line));
  }
  if (has_status(result, RunStatus::kInterrupted)) text += remark("lockstep: interrupted");
  return text;
}

}  // namespace lockstep::iozone
