#include "controller/report/matrix.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "common/statistics.h"
#include "common/text.h"
#include "common/units.h"
#include "controller/report/params.h"

namespace lockstep {
namespace {

// So many columns fit 80 characters beside short names.
constexpr size_t kMostMatrixHosts = 8;
constexpr size_t kWorstPairsShown = 8;

struct MatrixScale {
  std::string unit;
  double divisor = 1;
};

// One unit for every cell, chosen so that the least value keeps its digits.
MatrixScale matrix_scale(const std::string& unit, double least) {
  if (unit == "ns") return least < 1e6 ? MatrixScale{"µs", 1e3} : MatrixScale{"ms", 1e6};
  if (unit != "B/s") return {printable(unit)};
  return least < 1e9 / 8 ? MatrixScale{"Mbit/s", 1e6 / 8} : MatrixScale{"Gbit/s", 1e9 / 8};
}

bool is_marked_slow(const pb::PairFigure& pair) { return pair.evidence().contains("slow"); }

std::string meaning_of_mark(const pb::Measurement& measurement) {
  return measurement.unit() == "B" ? "under the sender's MTU" : "slow";
}

std::string matrix_cell(const pb::PairFigure& pair, const MatrixScale& scale) {
  if (!pair.has_value()) return "failed ";
  const double value = pair.value() / scale.divisor;
  const int decimals = static_cast<int>(value < 100) + static_cast<int>(value < 10);
  return fmt::format("{:.{}f}{}", value, decimals, is_marked_slow(pair) ? '*' : ' ');
}

// In the measurement's order of hosts.
std::vector<std::string> hosts_in_pairs(const pb::Measurement& measurement) {
  std::set<std::string> unplaced;
  for (const pb::PairFigure& pair : measurement.pairs()) unplaced.insert({pair.from(), pair.to()});
  std::vector<std::string> hosts;
  for (const pb::HostFigure& host : measurement.hosts()) {
    if (unplaced.erase(host.name()) > 0) hosts.push_back(host.name());
  }
  hosts.insert(hosts.end(), unplaced.begin(), unplaced.end());
  return hosts;
}

std::string draw_matrix(const pb::Measurement& measurement, const std::vector<std::string>& hosts,
                        double least) {
  const MatrixScale scale = matrix_scale(measurement.unit(), least);
  std::map<std::pair<std::string, std::string>, std::string> cells;
  size_t cell_width = 6;
  for (const pb::PairFigure& pair : measurement.pairs()) {
    const std::string& cell = cells[{pair.from(), pair.to()}] = matrix_cell(pair, scale);
    cell_width = std::max(cell_width, cell.size() + 1);
  }
  const std::string corner = fmt::format("{}, from \\ to", scale.unit);
  size_t name_width = corner.size();
  for (const std::string& host : hosts) {
    name_width = std::max(name_width, printable(host).size() + 2);
  }

  std::string text = fmt::format("  {:<{}}", corner, name_width);
  for (size_t column = 1; column <= hosts.size(); ++column) {
    text += fmt::format("{:>{}} ", column, cell_width - 1);
  }
  for (size_t row = 0; row < hosts.size(); ++row) {
    text.erase(text.find_last_not_of(' ') + 1);
    text += fmt::format("\n  {} {:<{}}", row + 1, printable(hosts[row]), name_width - 2);
    for (const std::string& to : hosts) {
      const auto cell = cells.find({hosts[row], to});
      text += fmt::format("{:>{}}", cell == cells.end() ? "- " : cell->second, cell_width);
    }
  }
  text.erase(text.find_last_not_of(' ') + 1);
  const bool marked = std::ranges::any_of(measurement.pairs(), is_marked_slow);
  return text + (marked ? "\n  * " + meaning_of_mark(measurement) + "\n" : "\n");
}

std::pair<bool, double> merit_of(const pb::PairFigure& pair, const pb::Measurement& measurement) {
  return {pair.has_value(), measurement.unit() == "ns" ? -pair.value() : pair.value()};
}

std::string list_worst_pairs(const pb::Measurement& measurement,
                             const std::vector<double>& values) {
  const auto show = [&](double value) { return format_figure(measurement, value); };
  std::string text = "  " + counted(measurement.pairs().size(), "pair");
  if (const size_t failed = measurement.pairs().size() - values.size(); failed > 0) {
    text += fmt::format(", {} failed", failed);
  }
  if (!values.empty()) {
    text += fmt::format(": least {}, median {}, most {}", show(std::ranges::min(values)),
                        show(median(values)), show(std::ranges::max(values)));
  }
  std::vector<const pb::PairFigure*> pairs;
  for (const pb::PairFigure& pair : measurement.pairs()) pairs.push_back(&pair);
  std::ranges::stable_sort(
      pairs, {}, [&](const pb::PairFigure* pair) { return merit_of(*pair, measurement); });
  pairs.resize(std::min(pairs.size(), kWorstPairsShown));
  text += "; the worst:\n";
  for (const pb::PairFigure* pair : pairs) {
    text +=
        fmt::format("  {:>14}  {} -> {}{}\n", pair->has_value() ? show(pair->value()) : "failed",
                    printable(pair->from()), printable(pair->to()),
                    is_marked_slow(*pair) ? "  " + meaning_of_mark(measurement) : "");
  }
  return text;
}

}  // namespace

bool headline_is_median_pair(const pb::Measurement& measurement) {
  // Pairs that run at once have one total, or one median of all their round trips.
  const bool in_rounds =
      format_param(measurement, "pattern") == "mesh" && measurement.test() != "net.watch";
  return measurement.pairs_size() > 1 && (in_rounds || measurement.unit() == "B");
}

const pb::PairFigure& worst_pair(const pb::Measurement& measurement) {
  return *std::ranges::min_element(measurement.pairs(), {}, [&](const pb::PairFigure& pair) {
    return merit_of(pair, measurement);
  });
}

std::string format_pairs(const pb::Measurement& measurement) {
  if (measurement.pairs().empty()) return {};
  std::vector<double> values;
  for (const pb::PairFigure& pair : measurement.pairs()) {
    if (pair.has_value() && std::isfinite(pair.value())) values.push_back(pair.value());
  }
  const std::vector<std::string> hosts = hosts_in_pairs(measurement);
  if (hosts.size() > kMostMatrixHosts) return list_worst_pairs(measurement, values);
  return draw_matrix(measurement, hosts, values.empty() ? 0 : std::ranges::min(values));
}

}  // namespace lockstep
