#include "controller/report/integrity_text.h"

#include <fmt/format.h>

#include "common/text.h"
#include "common/units.h"
#include "controller/analysis/figure_facts.h"

namespace lockstep {
namespace {

std::string in_digits(double count) {
  return fmt::format("{}", fmt::group_digits(static_cast<uint64_t>(count)));
}

std::string durability_sentences(const pb::Measurement& figure) {
  const double outages = counter_of(figure, "outages").value_or(0);
  const std::string writes =
      fmt::format("{} writes acknowledged, {}.", in_digits(figure.ops()),
                  !figure.has_value()   ? "but not all checked"
                  : figure.value() == 0 ? "none lost"
                                        : in_digits(figure.value()) + " lost");
  if (figure.method().contains("record")) return "In the earlier run, " + writes;
  if (outages == 0)
    return figure.has_value() && figure.value() == 0
               ? writes + " No outage was seen, so this proves little."
               : writes;
  return fmt::format("{}, {} {:.1f} s. {}", counted(static_cast<size_t>(outages), "outage"),
                     outages > 1 ? "the longest" : "of", counter_of(figure, "outage_s").value_or(0),
                     writes);
}

}  // namespace

std::string integrity_answer(const pb::Result& result) {
  std::vector<std::string> sentences;
  std::vector<std::string> passed;
  std::vector<std::string> failed;
  std::string durability;
  for (const pb::Measurement& figure : result.results()) {
    if (figure.unit() != "violations") continue;
    const std::string test = name_in_family(figure.test());
    if (test == "durability") {
      durability = durability_sentences(figure);
    } else if (figure.has_value()) {
      (figure.value() > 0 ? failed : passed).push_back(test);
    }
    if (const double delay_s = counter_of(figure, "new_name_delay_s").value_or(0); delay_s > 0) {
      sentences.push_back(fmt::format(
          "Another host saw a new name only after {}{}, which NFS allows.",
          counter_of(figure, "names_not_yet_seen") ? "more than " : "", format_ns(delay_s * 1e9)));
    }
  }
  if (!passed.empty())
    sentences.push_back(fmt::format("The clients agree in the {} {}.", list_in_words(passed),
                                    passed.size() > 1 ? "tests" : "test"));
  if (!failed.empty())
    sentences.push_back(fmt::format("The clients DISAGREE in the {} {}.", list_in_words(failed),
                                    failed.size() > 1 ? "tests" : "test"));
  if (!durability.empty()) sentences.push_back(durability);
  return join(sentences, " ");
}

std::vector<std::string> violation_lines(const pb::Result& result) {
  constexpr int kMostShown = 3;
  std::vector<std::string> lines;
  for (const pb::Measurement& figure : result.results()) {
    const int shown = std::min(figure.violations_size(), kMostShown);
    for (int place = 0; place < shown; ++place) {
      const pb::Violation& violation = figure.violations(place);
      const bool has_writer = violation.has_offset() && violation.hosts_size() == 2;
      lines.push_back(printable(fmt::format(
          "{}: {}: {}{}: {}. {} at {}.", figure.test(), violation.kind(), violation.file(),
          violation.has_offset() ? fmt::format(" at byte {:.0f}", violation.offset()) : "",
          violation.detail(),
          has_writer
              ? fmt::format("It was written by {}{}, and read by {}", violation.hosts(0),
                            violation.written().empty() ? "" : " at " + violation.written(),
                            violation.hosts(1))
              : "That was on " + name_some({violation.hosts().begin(), violation.hosts().end()}),
          violation.seen())));
    }
    if (shown > 0 && figure.value() > shown) {
      lines.push_back(fmt::format("{}: and {} more; --json has the details of the first {}.",
                                  printable(figure.test()), in_digits(figure.value() - shown),
                                  figure.violations_size()));
    }
  }
  return lines;
}

}  // namespace lockstep
