#include "controller/frontends/iozone/asides.h"

#include <fmt/format.h>

#include <map>

#include "common/text.h"
#include "controller/frontends/iozone/text.h"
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

void reword_findings(pb::Measurement& measurement) {
  static const std::map<std::string, std::string> kRemedies = {
      {"cached", "add -I or -U, or use a file larger than memory"},
      {"server-cached", "use files larger than the server's memory"},
      {"unflushed", "add -e to time the flush"},
      {"short-run", "raise -s"},
      {"late-start", "raise -s"}};
  for (pb::Finding& finding : *measurement.mutable_findings()) {
    std::string message = finding.message();
    const auto remedy = kRemedies.find(finding.code());
    // No flag helps where the file system itself is memory.
    const bool in_memory = message.find("file system in memory") != std::string::npos;
    const bool flushed = finding.code() == "unflushed" && !message.ends_with("--no-flush");
    if (remedy != kRemedies.end() && !in_memory && !flushed) {
      message = message.substr(0, message.rfind("; ")) + "; " + remedy->second;
    }
    finding.set_message(in_iozone_words(message));
  }
}

std::string closing_asides(const pb::Result& result) {
  struct Tally {
    size_t passes = 0;
    std::string last;
  };
  std::map<std::string, Tally> tallies;
  for (const pb::Measurement& measurement : result.results()) {
    for (const pb::Finding& finding : measurement.findings()) {
      Tally& tally = tallies[finding.code()];
      ++tally.passes;
      tally.last = fmt::format("{} ({}): {}", measurement.test(),
                               describe_params(measurement, {"size", "block"}), finding.message());
    }
  }
  std::string text;
  for (const auto& [code, tally] : tallies) {
    text += aside(fmt::format("{} in {} of {} passes, such as {}", code, tally.passes,
                              result.results_size(), tally.last));
  }
  for (const std::string& line : split(render_errors(result), '\n')) {
    if (!line.empty()) text += aside(in_iozone_words(line));
  }
  if (result.status() == "interrupted") text += aside("lockstep: interrupted");
  return text;
}

}  // namespace lockstep::iozone
