#include "controller/report/limit_text.h"

#include <fmt/format.h>
#include <algorithm>
#include <set>

#include "common/text.h"
#include "common/units.h"
#include "controller/analysis/limits.h"
#include "controller/report/html_text.h"
#include "controller/report/summary.h"
#include "controller/store/run_facts.h"

namespace lockstep {
namespace {

constexpr size_t kMostLimitsOfATest = 4;

bool has_telling_limit(const pb::Measurement& figure) {
  static const std::set<std::string> kMovesData = {"disk", "files", "meta", "net"};
  const std::string part = format_param(figure, "case");
  if (!figure.has_limit()) return false;
  if (!kMovesData.contains(family_name(figure.test()))) return figure.limit().code() == "cpu-quota";
  return part.empty() || part == "total";
}

bool is_blamed(const pb::Limit& limit, const pb::PathPart& part) {
  const std::string& code = limit.code();
  if (part.part() == "disks") return code == "device" || code == "server-disk";
  if (part.part().ends_with("link")) return code == "network" && part.busy_share() > 0.5;
  return part.part() == "client CPU" ? code == "client-cpu" : code == "server-cpu";
}

std::string html_path(const pb::Limit& limit) {
  std::string markup;
  for (const pb::PathPart& part : limit.path()) {
    markup +=
        fmt::format(R"(<li class="{}">{}{}{}</li>)", is_blamed(limit, part) ? "blamed" : "",
                    html_element("b", "", part.part()),
                    part.has_busy_share()
                        ? fmt::format(R"(<progress value="{:.2f}"></progress>)", part.busy_share())
                        : "",
                    html_element("span", "faint",
                                 part.has_busy_share() ? format_share(part.busy_share()) + " full"
                                 : is_blamed(limit, part) ? "inferred"
                                                          : "not measured"));
  }
  return markup.empty() ? "" : R"(<ol class="path">)" + markup + "</ol>";
}

}  // namespace

Measurements figures_with_limits(const pb::Result& result) {
  Measurements chosen;
  for (const Measurements& test : group_by_test(result)) {
    std::map<std::string, Measurements> by_name;
    for (const pb::Measurement* figure : test) {
      if (has_telling_limit(*figure)) by_name[format_param(*figure, "name")].push_back(figure);
    }
    for (auto& [name, figures] : by_name) {
      const pb::Measurement* best = &best_measurement(figures);
      if (figures.size() > kMostLimitsOfATest || !best->marks().empty()) {
        std::erase_if(figures, [&](const pb::Measurement* figure) {
          return figure != best && figure->limit().trials().empty();
        });
      }
      chosen.insert(chosen.end(), figures.begin(), figures.end());
    }
  }
  return chosen;
}

std::vector<std::vector<std::string>> trial_rows(const pb::Measurement& figure) {
  const auto& trials = figure.limit().trials();
  if (trials.empty()) return {};
  std::vector<std::vector<std::string>> rows = {{"trial", "result", "gain", ""}};
  for (const pb::LimitTrial& trial : trials) {
    rows.push_back({printable(trial.change()), format_figure(figure, trial.value()),
                    fmt::format("{:.2f}", trial.value() / trials[0].value()),
                    trial.kept() ? "kept" : ""});
  }
  return rows;
}

std::string best_command_in_words(const pb::Result& result, const pb::Measurement& figure) {
  if (!figure.limit().has_best()) return "No option that was tried helps.";
  const pb::BestOptions& best = figure.limit().best();
  const std::string gain =
      fmt::format("{}, or {:.1f} times as much", format_figure(figure, best.value()),
                  best.value() / figure.value());
  if (std::ranges::count(result.command(), "--why") == 0)
    return printable(fmt::format("The best options give {}: {}", gain, best.options()));
  pb::Result again;
  for (const std::string& word : result.command()) {
    if (word != "--why") again.add_command(word);
  }
  return printable(
      fmt::format("The best command gives {}: {} {}", gain, command_text(again), best.options()));
}

std::string html_limits(const pb::Result& result) {
  std::string markup;
  for (const pb::Measurement* figure : figures_with_limits(result)) {
    const std::string name = format_param(*figure, "name");
    markup += R"(<div class="limit">)" +
              html_element("h3", "",
                           fmt::format("{}{}, {}", name.empty() ? "" : name + ": ", figure->test(),
                                       format_headline(*figure))) +
              html_path(figure->limit()) + html_element("p", "", limit_in_words(figure->limit()));
    if (const auto texts = trial_rows(*figure); !texts.empty()) {
      std::vector<HtmlRow> rows;
      for (const std::vector<std::string>& line : std::span(texts).subspan(1))
        rows.push_back({{{line[0]}, {line[1], "number"}, {line[2], "number"}, {line[3], "good"}}});
      markup += html_table(texts[0], rows) +
                html_element("p", "", best_command_in_words(result, *figure));
    }
    markup += "</div>\n";
  }
  return markup;
}

}  // namespace lockstep
