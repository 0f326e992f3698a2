#include "controller/compare/render.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "common/text.h"
#include "common/units.h"
#include "controller/report/exact.h"
#include "controller/report/html_text.h"
#include "controller/report/summary.h"
#include "controller/report/table.h"
#include "controller/store/digest.h"

namespace lockstep {
namespace {

using Verdict = Comparison::Verdict;

std::string signed_percent(double share) {
  return std::isinf(share) ? "from 0" : fmt::format("{:+.1f}%", share * 100);
}

std::string noise_in_words(const Comparison::Pair& pair) {
  // In the direction of the change: a half down is a doubling up.
  const double ratio = pair.noise->ratio;
  const double share = pair.change > 0 ? ratio - 1 : 1 - (1 / ratio);
  return fmt::format("the noise of {} ({})", format_share(share), pair.noise->source);
}

HtmlCell own_change_in_words(const Comparison::Pair& pair) {
  if (!pair.change) return {"no figure to compare", pair.worse_by() > 0 ? "doubt" : ""};
  if (pair.doubt == "mtu") return {"worse: a smaller MTU", "doubt"};
  if (is_network_fault(pair.doubt)) return {"worse: " + pair.doubt, "doubt"};
  if (!pair.doubt.empty()) return {"can't tell: " + pair.doubt, "doubt"};
  if (pair.within_noise()) {
    const bool unsure = pair.verdict == Verdict::kCannotTell;
    return {(unsure ? "can't tell: within " : "within ") + noise_in_words(pair),
            unsure ? "doubt" : ""};
  }
  if (*pair.change == 0) return {"the same"};
  const bool worse = pair.worse_by() > 0;
  const std::string way = worse ? "worse" : "better";
  if (!pair.noise) return {way + ", or noise"};
  return {way + ", beyond " + noise_in_words(pair), worse ? "doubt" : "good"};
}

// A headline is no better than the worst figure that it hides. Those follow it in the list.
HtmlCell change_in_words(const Comparison& comparison, const Comparison::Pair& pair) {
  const auto place = static_cast<size_t>(&pair - comparison.pairs.data());
  HtmlCell words = own_change_in_words(pair);
  bool failed = pair.verdict == Verdict::kFail;
  for (size_t next = place + 1; next < comparison.pairs.size(); ++next) {
    const Comparison::Pair& part = comparison.pairs[next];
    if (part.part_of != place) break;
    const bool is_worse = part.worse_by() > std::max(0.0, pair.worse_by()) && !part.within_noise();
    if (!is_worse || !pair.doubt.empty()) continue;
    words = {"worse in part: see below", "doubt"};
    failed = failed || part.verdict == Verdict::kFail;
  }
  return failed ? HtmlCell{"FAIL: " + words.text, "bad"} : words;
}

std::string findings_of_pair(const Comparison::Pair& pair) {
  const std::string before = join(finding_codes(*pair.before), ", ");
  std::string after = join(finding_codes(*pair.after), ", ");
  if (before == after) return after;
  return fmt::format("{} (was {})", after.empty() ? "none" : after,
                     before.empty() ? "none" : before);
}

ComparisonPart figures_part(const Comparison& comparison) {
  ComparisonPart part{"Figures", {"test", "old", "new", "change", "p99", "verdict", "findings"}};
  for (const Comparison::Pair& pair : comparison.pairs) {
    const double old_p99 = pair.before->latency_ns().p99();
    const double new_p99 = pair.after->latency_ns().p99();
    part.rows.push_back(
        {{{pair.label},
          {format_headline(*pair.before), "number"},
          {format_headline(*pair.after), "number"},
          {pair.change ? signed_percent(*pair.change) : "", "number"},
          {old_p99 > 0 && new_p99 > 0 ? signed_percent((new_p99 / old_p99) - 1) : "", "number"},
          change_in_words(comparison, pair),
          {findings_of_pair(pair), "doubt"}}});
  }
  return part;
}

ComparisonPart differences_part(const std::string& title, const std::vector<pb::Change>& changes) {
  ComparisonPart part{title, {"what", "old", "new", "for"}};
  for (const pb::Change& change : changes) {
    part.rows.push_back({{{change.what()},
                          {change.before()},
                          {change.after()},
                          {name_some({change.where().begin(), change.where().end()})}}});
  }
  return part;
}

HtmlCell worst_change_line(const Comparison::Pair& pair) {
  const HtmlCell words = own_change_in_words(pair);
  return {fmt::format("Worst change: {}{}: {}.", pair.label,
                      pair.change ? ", " + signed_percent(*pair.change) : "", words.text),
          "notice " + words.style};
}

std::string remedy_for_noise(const Comparison::Pair& pair) {
  using enum Noise::Cure;
  const Noise::Cure cure = pair.noise->cure;
  if (cure == kLongerRun) return "raise --size or --duration to cover 5 s or more";
  if (cure == kQuiet) return "raise --repeat or --duration, or find what else uses the system";
  return cure == kNone && pair.part_of ? "bound it with a check, such as p50-at-most"
                                       : "run both with --repeat 5";
}

HtmlCell gate_line(const Comparison& comparison) {
  const double percent = *comparison.tolerance * 100;
  if (comparison.verdict() == Verdict::kFail) {
    return {"FAIL: " + join(comparison.failures, "; ") + ".", "notice bad"};
  }
  if (comparison.verdict() == Verdict::kCannotTell) {
    const auto unsure =
        std::ranges::count(comparison.pairs, Verdict::kCannotTell, &Comparison::Pair::verdict);
    return {fmt::format("CAN'T TELL: the noise of {} could make or hide a change of {:g}%; {}.",
                        counted(unsure, "figure"), percent, remedy_for_noise(*comparison.worst())),
            "notice doubt"};
  }
  return {fmt::format("PASS: no paired figure is worse by more than {:g}%. The p99 is not judged.",
                      percent),
          "notice good"};
}

// A bar for each pair: to the left for worse, to the right for better.
std::string change_bars(const Comparison& comparison) {
  constexpr double kLeastReach = 0.1;
  double reach = kLeastReach;
  for (const Comparison::Pair& pair : comparison.pairs) {
    reach = std::clamp(std::abs(pair.worse_by()), reach, 1.0);
  }
  std::string bars;
  for (const Comparison::Pair& pair : comparison.pairs) {
    if (!pair.change) continue;
    const double width = 50 * std::min(std::abs(pair.worse_by()) / reach, 1.0);
    bars += fmt::format(
        R"({}<span class="track"><i class="{}" style="left:{:.2f}%;width:{:.2f}%"></i></span>{})",
        html_element("span", "", pair.label), change_in_words(comparison, pair).style,
        pair.worse_by() > 0 ? 50 - width : 50, width,
        html_element("span", "number", signed_percent(*pair.change)));
  }
  return bars.empty() ? "" : R"(<div class="bars scroll">)" + bars + "</div>";
}

}  // namespace

std::vector<ComparisonPart> parts_of(const Comparison& comparison) {
  ComparisonPart unpaired{"Unpaired", {"only in", "test"}};
  for (const std::string& label : comparison.only_before) {
    unpaired.rows.push_back({{{"old"}, {label}}});
  }
  for (const std::string& label : comparison.only_after) {
    unpaired.rows.push_back({{{"new"}, {label}}});
  }
  std::vector<ComparisonPart> parts = {figures_part(comparison), unpaired,
                                       differences_part("Changed settings", comparison.settings),
                                       differences_part("Changed inventory", comparison.inventory)};
  std::erase_if(parts, [](const ComparisonPart& part) { return part.rows.empty(); });
  return parts;
}

std::vector<HtmlCell> conclusions_of(const Comparison& comparison) {
  const auto any = [&](const auto& holds) { return std::ranges::any_of(comparison.pairs, holds); };
  std::vector<HtmlCell> lines;
  if (comparison.pairs.empty()) {
    lines.push_back({"The runs have no test with the same settings in common.", "faint"});
  } else {
    lines.push_back(worst_change_line(*comparison.worst()));
  }
  if (any([](const auto& pair) { return pair.change && !pair.noise; })) {
    lines.push_back(
        {"Where the noise is unknown, a change counts as it stands; --repeat 3 measures "
         "the noise.",
         "faint"});
  }
  if (any([](const auto& pair) { return !pair.doubt.empty() && !is_network_fault(pair.doubt); })) {
    lines.push_back(
        {"A cache's figure says nothing of the storage; 'lockstep report' gives each "
         "finding's remedy.",
         "faint"});
  }
  if (comparison.tolerance) lines.push_back(gate_line(comparison));
  return lines;
}

std::string render_comparison(const Comparison& comparison) {
  std::string text;
  for (const ComparisonPart& part : parts_of(comparison)) {
    Table table(part.headers, part.headers.size());
    for (const HtmlRow& row : part.rows) {
      std::vector<std::string> cells;
      cells.reserve(row.cells.size());
      for (const HtmlCell& cell : row.cells) cells.push_back(printable(cell.text));
      table.add(cells);
    }
    text += part.title + "\n" + table.render("  ") + "\n";
  }
  for (const HtmlCell& line : conclusions_of(comparison)) text += printable(line.text) + "\n";
  return text;
}

std::string render_comparison_html(const Comparison& comparison, const std::string& subtitle) {
  std::string markup;
  for (const HtmlCell& line : conclusions_of(comparison)) {
    markup += html_element("p", line.style, line.text);
  }
  markup += html_section("Worse to the left, better to the right", change_bars(comparison));
  for (const ComparisonPart& part : parts_of(comparison)) {
    markup += html_section(part.title, html_table(part.headers, part.rows));
  }
  return html_document("Lockstep: comparison", subtitle, markup);
}

}  // namespace lockstep
