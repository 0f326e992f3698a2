#include "controller/report/interference.h"

#include <fmt/format.h>
#include <algorithm>
#include <map>
#include "common/text.h"
#include "common/units.h"
#include "controller/report/exact.h"
#include "controller/report/params.h"

namespace lockstep {
namespace {

std::string times_as_much(double value, double base) {
  return base > 0 ? fmt::format("{:.2f}", value / base) : "";
}

void add_latency_cells(std::vector<std::string>& row, double alone_ns, double together_ns) {
  if (alone_ns <= 0 || together_ns <= 0) {
    row.resize(row.size() + 3);
    return;
  }
  row.insert(row.end(),
             {format_ns(alone_ns), format_ns(together_ns), times_as_much(together_ns, alone_ns)});
}

}  // namespace

std::vector<Interference> interferences_of(const pb::Result& result) {
  std::map<std::pair<std::string, std::map<std::string, std::string>>, const pb::Measurement*>
      alone;
  std::vector<Interference> pairs;
  for (const pb::Measurement& measurement : result.results()) {
    if (!measurement.has_value() || !measurement.params().contains("company")) continue;
    std::map<std::string, std::string> params = exact_params(measurement);
    const bool is_alone = params.extract("company").mapped() == "alone";
    const pb::Measurement*& first = alone[{measurement.test(), params}];
    if (is_alone) {
      first = &measurement;
    } else if (first != nullptr) {
      pairs.push_back({first, &measurement});
    }
  }
  return pairs;
}

std::vector<std::vector<std::string>> interference_rows(const pb::Result& result) {
  const std::vector<Interference> pairs = interferences_of(result);
  if (pairs.empty()) return {};
  std::map<std::string, Measurements> alike;
  const auto label_of = [](const pb::Measurement& m) {
    return format_param(m, "name") + ": " + printable(m.test());
  };
  for (const Interference& pair : pairs) alike[label_of(*pair.alone)].push_back(pair.alone);
  std::map<std::string, std::vector<std::string>> varying;
  for (const auto& [label, measurements] : alike) varying[label] = varying_params(measurements);

  std::vector<std::vector<std::string>> rows = {
      {"test", "alone", "together", "ratio", "p99 alone", "p99 together", "ratio"}};
  // The figure of a latency test is its median, which a queue that comes and goes leaves alone.
  const bool shows_means = std::ranges::any_of(
      pairs, [](const Interference& pair) { return pair.alone->unit() == "ns"; });
  if (shows_means) rows[0].insert(rows[0].end(), {"mean alone", "mean together", "ratio"});
  for (const auto& [alone, together] : pairs) {
    const std::string params = describe_params(*alone, varying[label_of(*alone)]);
    rows.push_back({label_of(*alone) + (params.empty() ? "" : " (" + params + ")"),
                    format_figure(*alone, alone->value()),
                    format_figure(*together, together->value()),
                    times_as_much(together->value(), alone->value())});
    const pb::Latency idle = alone->unit() == "FLOP/s" ? pb::Latency() : alone->latency_ns();
    add_latency_cells(rows.back(), idle.p99(), together->latency_ns().p99());
    if (shows_means) add_latency_cells(rows.back(), idle.mean(), together->latency_ns().mean());
  }
  return rows;
}

}  // namespace lockstep
