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

namespace lockstep {
namespace {

// A table that the terminal and the page both show.
struct ComparisonPart {
  std::string title;
  std::vector<std::string> headers;
  std::vector<HtmlRow> rows;
};

std::string signed_percent(double share) { return fmt::format("{:+.1f}%", share * 100); }

HtmlCell change_in_words(const Comparison::Pair& pair) {
  const std::string prefix = pair.failed ? "FAIL: " : "";
  if (!pair.change) return {prefix + "no figure to compare", pair.failed ? "bad" : ""};
  if (*pair.change == 0) return {"the same"};
  const bool worse = pair.worse_by() > 0;
  std::string text = prefix + (worse ? "worse" : "better");
  if (pair.spread) {
    text += fmt::format(", {} the spread of {}", pair.within_spread() ? "within" : "beyond",
                        format_share(*pair.spread));
  }
  if (pair.failed) return {text, "bad"};
  if (!pair.spread || pair.within_spread()) return {text};
  return {text, worse ? "doubt" : "good"};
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
          change_in_words(pair),
          {findings_of_pair(pair), "doubt"}}});
  }
  return part;
}

ComparisonPart differences_part(const std::string& title,
                                const std::vector<Comparison::Difference>& differences) {
  ComparisonPart part{title, {"what", "old", "new", "for"}};
  for (const auto& [what, before, after, where] : differences) {
    part.rows.push_back({{{what}, {before}, {after}, {name_some(where)}}});
  }
  return part;
}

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

// Styled as paragraphs of the page.
std::vector<HtmlCell> conclusions_of(const Comparison& comparison) {
  std::vector<HtmlCell> lines;
  const auto add = [&](const std::string& text, const std::string& style) {
    lines.emplace_back(text, style);
  };
  if (comparison.pairs.empty()) {
    add("The runs have no test with the same settings in common.", "faint");
  } else if (std::ranges::none_of(comparison.pairs,
                                  [](const auto& pair) { return pair.spread.has_value(); })) {
    add("Neither run was repeated, so a change may be noise; --repeat measures the spread.",
        "faint");
  }
  if (!comparison.failures.empty()) {
    add("FAIL: " + join(comparison.failures, "; ") + ".", "notice bad");
  } else if (comparison.tolerance) {
    add(fmt::format("PASS: no paired figure is worse by more than {:g}%. The p99 is not judged.",
                    *comparison.tolerance * 100),
        "notice good");
  }
  return lines;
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
        html_element("span", "", pair.label), change_in_words(pair).style,
        pair.worse_by() > 0 ? 50 - width : 50, width,
        html_element("span", "number", signed_percent(*pair.change)));
  }
  return bars.empty() ? "" : R"(<div class="bars scroll">)" + bars + "</div>";
}

}  // namespace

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
