#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "common/statistics.h"
#include "common/text.h"
#include "common/units.h"
#include "controller/analysis/sources.h"
#include "controller/report/exact.h"
#include "controller/report/matrix.h"
#include "controller/report/params.h"
#include "controller/report/summary.h"
#include "controller/run/check.h"

namespace lockstep {
namespace {

// How one measurement stands against a check.
struct Standing {
  // The share of the limit that is to spare: negative fails.
  double margin = 0;
  std::string detail;
};

Standing cannot_pass(std::string why) {
  return {-std::numeric_limits<double>::infinity(), std::move(why)};
}

bool param_reads_as(const pb::Measurement& m, const std::string& key, const std::string& wanted) {
  for (const auto& [name, text] : exact_params(m)) {
    std::string dashed = name;
    std::ranges::replace(dashed, '_', '-');
    if (dashed != key) continue;
    const auto& value = m.params().at(name);
    if (lower_case(text) == wanted || lower_case(format_param(name, value)) == wanted) return true;
    try {
      return value.has_number_value() &&
             static_cast<double>(parse_size(wanted)) == value.number_value();
    } catch (const Error&) {
      return false;
    }
  }
  return false;
}

// A check written before these cases came must judge what it did then.
bool is_unnamed_extra(const Check& check, const pb::Measurement& m) {
  const bool extra = param_reads_as(m, "case", "total") || param_reads_as(m, "case", "flush");
  return extra && m.test().starts_with("disk.") &&
         std::ranges::none_of(check.where, [](const auto& param) { return param.first == "case"; });
}

bool check_selects(const Check& check, const pb::Measurement& m) {
  if (is_unnamed_extra(check, m)) return false;
  return check.covers(m.test()) && std::ranges::all_of(check.where, [&](const auto& param) {
           return param_reads_as(m, param.first, param.second);
         });
}

Standing figure_standing(const Check& check, const pb::Measurement& m) {
  const bool by_operations =
      check.unit == Unit::kOpsPerSecond && m.unit() != "op/s" && m.has_ops_per_s();
  if (!by_operations && unit_symbol(check.unit) != m.unit()) {
    return cannot_pass(
        fmt::format("its figure is in {}, and the limit in {}", m.unit(), unit_symbol(check.unit)));
  }
  double figure = by_operations ? m.ops_per_s() : m.value();
  std::string whose;
  if (!by_operations && headline_is_median_pair(m)) {
    const pb::PairFigure& worst = worst_pair(m);
    whose = fmt::format(" for {} -> {}, the slowest pair", worst.from(), worst.to());
    if (!worst.has_value()) return cannot_pass("no figure" + whose);
    figure = worst.value();
  }
  const double excess = (figure - check.limit) / std::max(check.limit, 1.0);
  return {
      check.kind == Check::Kind::kAtLeast ? excess : -excess,
      (by_operations ? format_value(figure, unit_symbol(check.unit)) : format_figure(m, figure)) +
          whose};
}

Standing latency_standing(const Check& check, const pb::Measurement& m) {
  if (!m.has_latency_ns()) return cannot_pass("it has no latencies");
  const auto figures = latency_figures(m.latency_ns());
  const double ns =
      std::map<std::string, double>(figures.begin(), figures.end()).at(check.statistic);
  return {(check.limit - ns) / std::max(check.limit, 1.0), format_ns(ns)};
}

// Times are turned into speeds, so that a host with twice the median's latency is at 50%.
Standing host_standing(const Check& check, const pb::Measurement& m) {
  std::vector<double> speeds;
  std::vector<std::string> names;
  for (const pb::HostFigure& host : m.hosts()) {
    if (!host.has_value()) continue;
    speeds.push_back(lower_is_better(m) ? 1 / host.value() : host.value());
    names.push_back(host.name());
  }
  if (speeds.empty() || !(median(speeds) > 0)) return cannot_pass("it has no figures by host");
  const auto slowest = std::ranges::min_element(speeds);
  const double share = *slowest / median(speeds);
  return {share - check.limit,
          fmt::format("{} at {}", names[slowest - speeds.begin()], format_share(share))};
}

Standing source_standing(const Check& check, const pb::Measurement& m) {
  if (!m.has_source()) return cannot_pass("it is no file figure, and has no source");
  const auto wanted = [&](const std::string& name) { return std::ranges::count(check.sources, name) > 0; };
  // What reached the server's disks reached the server.
  const bool met = wanted(m.source()) || (m.source() == "server-disk" && wanted("server"));
  return met ? Standing{0, m.source()} : cannot_pass(m.source());
}

Standing standing_of(const Check& check, const pb::Measurement& m) {
  if (!m.has_value()) return cannot_pass("no figure");
  const std::vector<std::string> codes = finding_codes(m);
  if (check.kind == Check::Kind::kNoFindings) {
    return codes.empty() ? Standing{0, "none"} : cannot_pass(join(codes, ", "));
  }
  if (check.kind == Check::Kind::kSource && m.source() == "memory") return source_standing(check, m);
  for (const std::string& code : codes) {
    if (blames_a_cache(code)) {
      return cannot_pass(fmt::format("{}, but {}", format_headline(m), code));
    }
  }
  if (check.kind == Check::Kind::kSource) return source_standing(check, m);
  if (check.kind == Check::Kind::kHostShare) return host_standing(check, m);
  return check.kind == Check::Kind::kLatencyAtMost ? latency_standing(check, m)
                                                   : figure_standing(check, m);
}

std::string check_in_words(const Check& check) {
  std::string subject = check.test.empty() ? "every test" : check.test;
  for (const auto& [name, value] : check.where) subject += fmt::format(", {} {}", name, value);
  const std::string limit = format_figure(check.test, unit_symbol(check.unit), check.limit);
  switch (check.kind) {
    case Check::Kind::kAtLeast:
      return fmt::format("{}: at least {}", subject, limit);
    case Check::Kind::kAtMost:
      return fmt::format("{}: at most {}", subject, limit);
    case Check::Kind::kLatencyAtMost:
      return fmt::format("{}: {} at most {}", subject, check.statistic, limit);
    case Check::Kind::kHostShare:
      return fmt::format("{}: no host under {} of the median", subject, format_share(check.limit));
    case Check::Kind::kSource:
      return fmt::format("{}: source {}", subject, join(check.sources, " or "));
    case Check::Kind::kNoFindings:
      break;
  }
  return subject + ": no findings";
}

}  // namespace

pb::Verdict judge(const Check& check, const pb::Result& result) {
  Measurements selected;
  std::vector<Standing> standings;
  for (const pb::Measurement& m : result.results()) {
    if (!check_selects(check, m)) continue;
    selected.push_back(&m);
    standings.push_back(standing_of(check, m));
  }
  Standing worst = cannot_pass("no such figure was measured");
  if (!selected.empty()) {
    const auto lowest = std::ranges::min_element(standings, {}, &Standing::margin);
    const pb::Measurement& m = *selected[lowest - standings.begin()];
    worst = *lowest;
    std::erase_if(selected,
                  [&](const pb::Measurement* other) { return other->test() != m.test(); });
    const std::string params = describe_params(m, varying_params(selected));
    const std::string which(trim((m.test() == check.test ? "" : m.test()) + " " + params));
    const bool all_alike = check.kind == Check::Kind::kNoFindings && worst.margin >= 0;
    if (!which.empty() && !all_alike) worst.detail += " (" + which + ")";
  }
  // The figures that were never measured might have failed.
  if (worst.margin >= 0 && result.status() != "ok") {
    worst = cannot_pass(worst.detail + ", but the run is incomplete");
  }

  pb::Verdict verdict;
  verdict.set_check(printable(check_in_words(check)));
  verdict.set_passed(worst.margin >= 0);
  verdict.set_detail(printable(worst.detail));
  return verdict;
}

}  // namespace lockstep
