#include "controller/analysis/finding_words.h"
#include <fmt/args.h>
#include <fmt/format.h>
#include "common/units.h"
#include "controller/analysis/figure_facts.h"
#include "controller/analysis/finding_table.h"

namespace lockstep {
namespace {

std::string format_fact(const std::string& name, double value, const pb::Measurement& figure) {
  if (name.ends_with("_percent")) return fmt::format("{:.1f}%", value);
  if (name.ends_with("_rate")) {
    const bool in_bits = figure.unit() == "B/s" && figure.test().starts_with("net.");
    return in_bits ? format_bit_rate(value) : format_value(value, figure.unit());
  }
  return name.find('_') == std::string::npos ? fmt::format("{:.12g}", value)
                                             : format_quantity(name, value);
}

std::string_view remedy_of(const pb::Finding& finding, const CauseWords& cause,
                           const std::string& test) {
  const std::string& name = finding.has_remedy() ? finding.remedy() : finding.cause();
  std::string_view words = cause.remedy;
  for (const RemedyWords& remedy : kRemedies) {
    if (remedy.name != name) continue;
    if (remedy.family == family_name(test)) return remedy.words;
    if (remedy.family.empty()) words = remedy.words;
  }
  return words;
}

}  // namespace

std::string format_quantity(const std::string& name, double value) {
  if (name.ends_with("_bytes")) return format_bytes(value);
  if (name.ends_with("_ns")) return format_ns(value);
  if (name.ends_with("_bytes_per_s")) return format_value(value, "B/s");
  if (name.ends_with("_per_s")) return format_count(value) + "/s";
  if (name.ends_with("_s")) return format_ns(value * 1e9);
  if (name.ends_with("_share")) return format_share(value);
  return format_count(value);
}

std::optional<std::string> word_finding(const pb::Finding& finding, const pb::Measurement& figure,
                                        std::string (*reword)(const std::string&)) {
  const auto* cause = std::ranges::find(kCauses, finding.cause(), &CauseWords::cause);
  if (cause == kCauses.end()) return std::nullopt;
  std::string remedy(remedy_of(finding, *cause, figure.test()));
  if (reword != nullptr) remedy = reword(remedy);
  fmt::dynamic_format_arg_store<fmt::format_context> facts;
  for (const auto& [name, fact] : finding.facts().fields()) {
    facts.push_back(fmt::arg(name.c_str(), fact.has_number_value()
                                               ? format_fact(name, fact.number_value(), figure)
                                               : fact.string_value()));
  }
  try {
    return fmt::vformat(std::string(cause->what) + (remedy.empty() ? "" : "; " + remedy), facts);
  } catch (const fmt::format_error&) {
    return std::nullopt;
  }
}

}  // namespace lockstep
