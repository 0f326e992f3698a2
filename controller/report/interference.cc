#include "controller/report/interference.h"

#include <fmt/format.h>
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
  for (const auto& [alone, together] : pairs) {
    const std::string params = describe_params(*alone, varying[label_of(*alone)]);
    const double p99_alone = alone->latency_ns().p99();
    const double p99_together = together->latency_ns().p99();
    const bool timed = p99_alone > 0 && p99_together > 0 && alone->unit() != "FLOP/s";
    rows.push_back({label_of(*alone) + (params.empty() ? "" : " (" + params + ")"),
                    format_figure(*alone, alone->value()),
                    format_figure(*together, together->value()),
                    times_as_much(together->value(), alone->value()),
                    timed ? format_ns(p99_alone) : "", timed ? format_ns(p99_together) : "",
                    timed ? times_as_much(p99_together, p99_alone) : ""});
  }
  return rows;
}

}  // namespace lockstep
