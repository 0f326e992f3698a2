#include "controller/report/exposition.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include "common/text.h"
#include "controller/report/exact.h"

namespace lockstep {
namespace {

std::string labels_as_text(const Exposition::Labels& labels) {
  std::vector<std::string> pairs;
  pairs.reserve(labels.size());
  for (auto [name, value] : labels) {
    std::ranges::replace_if(name, std::not_fn(absl::ascii_isalnum), '_');
    pairs.push_back(
        fmt::format(R"({}="{}")", name,
                    absl::StrReplaceAll(printable(value), {{"\"", "\\\""}, {"\\", "\\\\"}})));
  }
  return pairs.empty() ? "" : "{" + join(pairs, ",") + "}";
}

}  // namespace

void Exposition::add(const std::string& name, std::string_view help, const Labels& labels,
                     double value) {
  Metric& metric = metrics_[name];
  if (metric.text.empty()) {
    metric.text = fmt::format("# HELP lockstep_{0} {1}\n# TYPE lockstep_{0} {2}\n", name, help,
                              name.ends_with("_total") ? "counter" : "gauge");
  }
  if (const auto [series, is_new] = metric.series.insert(labels_as_text(labels)); is_new)
    metric.text += fmt::format("lockstep_{}{} {}\n", name, *series, exact_number(value));
}

std::string Exposition::text() const {
  std::string all;
  for (const auto& [name, metric] : metrics_) all += metric.text;
  return all;
}

}  // namespace lockstep
