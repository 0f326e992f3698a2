#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>

#include "common/statistics.h"
#include "common/text.h"
#include "common/units.h"
#include "controller/analysis/cached_share.h"
#include "controller/analysis/figure_facts.h"
#include "controller/analysis/sources.h"
#include "controller/analysis/worst_interval.h"
#include "controller/model/run_status.h"
#include "controller/report/answers.h"
#include "controller/report/exact.h"
#include "controller/report/interference.h"
#include "controller/report/matrix.h"
#include "controller/report/params.h"
#include "controller/report/summary.h"
#include "controller/run/check.h"
#include "controller/search/latency_limit.h"

namespace lockstep {
namespace {

// How one measurement stands against a check.
struct Standing {
  // The share of the limit that is to spare: negative fails.
  double margin = 0;
  std::string detail;
  // It meets the limit, but may be a cache's figure.
  bool is_unproven = false;

  // The least is the worst.
  std::tuple<bool, bool, double> rank() const { return {margin >= 0, !is_unproven, margin}; }
};

Standing cannot_pass(std::string why) {
  return {-std::numeric_limits<double>::infinity(), std::move(why)};
}

Standing at_least(const Check& check, double figure, std::string detail) {
  return {(figure - check.limit) / std::max(check.limit, 1e-9), std::move(detail)};
}

Standing at_most(const Check& check, double figure, std::string detail) {
  return {(check.limit - figure) / std::max(check.limit, 1e-9), std::move(detail)};
}

// The limit's number, and the unit that was written after it.
std::pair<double, std::string> written_limit(const Check& check) {
  double number = 0;
  const std::string_view text = check.written;
  const char* rest =
      std::from_chars(text.begin(), text.end(), number, std::chars_format::fixed).ptr;
  return {number, std::string(trim({rest, text.end()}))};
}

bool spells_out_a_rate(const std::string& unit) {
  const std::string letters = lower_case(unit);
  return letters.ends_with('s') || letters.ends_with("bit") || letters.ends_with("flop");
}

// A rate of bytes is given in the promise's own unit too, so that the two can be compared by eye.
std::string beside_promise(const Check& check, double figure, const std::string& shown) {
  const auto [number, unit] = written_limit(check);
  if (check.unit != Unit::kBytesPerSecond || !(number > 0) || !spells_out_a_rate(unit) ||
      lower_case(shown).find(" " + lower_case(unit)) != std::string::npos) {
    return shown;
  }
  const double converted = figure / check.limit * number;
  return fmt::format("{} = {:.{}f} {}", shown, converted,
                     converted < 0.1  ? 6
                     : converted < 10 ? 3
                                      : 1,
                     unit);
}

bool param_reads_as(const pb::Measurement& m, const std::string& name, const std::string& wanted) {
  const auto found = m.params().find(with_underscores(name));
  if (found == m.params().end()) return false;
  const auto& value = found->second;
  if (lower_case(exact_param(value)) == wanted) return true;
  if (!value.has_number_value()) return lower_case(format_param(name, value)) == wanted;
  try {
    if (static_cast<double>(parse_size(wanted)) == value.number_value()) return true;
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it may be a time or a share.
  }
  return lower_case(format_param(name, value)) == wanted;
}

// A disk test's total, its flushes and a cache's figure are judged only by a check that names their
// case.
bool is_unnamed_extra(const Check& check, const pb::Measurement& m) {
  if (check.where.contains("case")) return false;
  return param_reads_as(m, "case", "cache") ||
         (m.test().starts_with("disk.") &&
          (param_reads_as(m, "case", "total") || param_reads_as(m, "case", "flush")));
}

// The light loads of --saturate are not meant to reach a rate, so its peak stands for them.
bool is_step_of_a_climb(const Check& check, const pb::Measurement& m, const pb::Result& result) {
  const auto is_peak = [](const pb::Measurement& other) {
    return std::ranges::count(other.marks(), "peak") > 0;
  };
  if (check.kind != Check::Kind::kAtLeast || is_peak(m)) return false;
  const auto saturates = [&](const pb::TestSpec& test) {
    return test.options().contains("saturate") && test.name() == format_param(m, "name");
  };
  const auto& tests = result.plan().tests();
  // Older results do not say which test gave a figure.
  const bool climbs = m.has_plan_test() && std::cmp_less(m.plan_test(), tests.size())
                          ? tests[static_cast<int>(m.plan_test())].options().contains("saturate")
                          : std::ranges::any_of(tests, saturates);
  return climbs && std::ranges::any_of(result.results(), [&](const pb::Measurement& other) {
           return is_peak(other) && other.test() == m.test() && check_selects(check, other) &&
                  format_param(other, "name") == format_param(m, "name");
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
  // A burst that ends must not lift a figure over its limit.
  if (check.kind == Check::Kind::kAtLeast && !m.levels().empty() &&
      m.levels().rbegin()->value() < m.value()) {
    figure *= m.levels().rbegin()->value() / m.value();
    whose = " at its last level";
  }
  const bool hides_pairs = headline_is_median_pair(m) || (m.unit() == "ns" && m.pairs_size() > 1);
  if (!by_operations && hides_pairs) {
    const pb::PairFigure& worst = worst_pair(m);
    whose = fmt::format(" for {} -> {}, the slowest pair", worst.from(), worst.to());
    if (!worst.has_value()) return cannot_pass("no figure" + whose);
    figure = worst.value();
  }
  const double excess = (figure - check.limit) / std::max(check.limit, 1.0);
  return {check.kind == Check::Kind::kAtLeast ? excess : -excess,
          (by_operations ? format_value(figure, unit_symbol(check.unit))
                         : beside_promise(check, figure, format_figure(m, figure))) +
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
  return at_least(check, share,
                  fmt::format("{} at {}", names[slowest - speeds.begin()], format_share(share)));
}

Standing source_standing(const Check& check, const pb::Measurement& m) {
  if (!m.has_source()) return cannot_pass("'source' applies only to storage tests");
  const auto wanted = [&](const std::string& name) {
    return std::ranges::count(check.sources, name) > 0;
  };
  // What reached the server's disks reached the server.
  const bool met = wanted(m.source()) || (m.source() == "server-disk" && wanted("server"));
  return met ? Standing{0, m.source()} : cannot_pass(m.source());
}

Standing interval_standing(const Check& check, const pb::Measurement& m) {
  const std::optional<WorstInterval> worst = worst_interval_of(m);
  if (!worst)
    return cannot_pass("it has under two whole intervals; run for longer, or lower --interval");
  if (check.kind == Check::Kind::kWorstIntervalLatency) {
    return at_most(check, worst->latency_ns, format_ns(worst->latency_ns));
  }
  const bool in_bytes = m.unit() == "B/s";
  const double usual = in_bytes ? m.value() : m.ops_per_s();
  const double share = usual > 0 ? worst->rate / usual : 0;
  const std::string when =
      worst->from_s > 0 ? " from " + format_ns(worst->from_s * 1e9) : " at the start";
  if (check.kind == Check::Kind::kWorstIntervalShare)
    return at_least(check, share, format_share(share) + when);
  if (check.unit == Unit::kBytesPerSecond && !in_bytes)
    return cannot_pass("its figure is in " + m.unit());
  const double rate = check.unit == Unit::kBytesPerSecond ? worst->rate : share * m.ops_per_s();
  return at_least(
      check, rate,
      beside_promise(check, rate, format_figure(m.test(), unit_symbol(check.unit), rate)) + when);
}

Standing interference_standing(const Check& check, const pb::Measurement& m,
                               const pb::Result& result) {
  for (const auto& [alone, together] : interferences_of(result)) {
    if (together != &m) continue;
    const double ratio =
        lower_is_better(m) ? m.value() / alone->value() : alone->value() / m.value();
    if (!std::isfinite(ratio)) return cannot_pass("it did no work");
    return at_most(check, ratio,
                   fmt::format("{:.2f} times: {}, and {} alone", ratio, format_headline(m),
                               format_headline(*alone)));
  }
  return cannot_pass("it has no figure alone");
}

Standing accelerator_standing(const Check& check, const pb::Measurement& m) {
  if (!m.evidence().contains("accelerators_fed")) return cannot_pass("it feeds no accelerators");
  const double fed = m.evidence().at("accelerators_fed");
  return at_least(check, fed, fmt::format("{:.0f}", fed));
}

Standing time_standing(const Check& check, const pb::Measurement& m) {
  if (!(m.rates().overall() > 0)) return cannot_pass("this test has no total time to check");
  return at_most(check, seconds_in_all(m) * 1e9, format_ns(seconds_in_all(m) * 1e9));
}

// Where nothing timed an outage, none can have been longer than the longest wait.
Standing outage_standing(const Check& check, const pb::Measurement& m) {
  double outage_s = counter_of(m, "outage_s").value_or(0);
  for (const pb::PairFigure& pair : m.pairs())
    outage_s = std::max(outage_s, counter_of(pair, "outage_s").value_or(0));
  if (!counter_of(m, "outage_s") && m.pairs().empty())
    outage_s = std::max(counter_of(m, "longest_stall_s").value_or(0), m.latency_ns().max() / 1e9);
  return at_most(check, outage_s * 1e9, outage_s > 0 ? format_ns(outage_s * 1e9) : "none");
}

// A check that lists the figure's source accepts whatever lies behind that.
bool is_source_accepted(const Check& check, const pb::Measurement& m) {
  return std::ranges::any_of(check.source_checks, [&](const Check& other) {
    return check_selects(other, m) && std::ranges::count(other.sources, m.source()) > 0;
  });
}

// Empty if its latency shows what the check asks about.
std::string doubt_about_latency(const Check& check, const pb::Measurement& m) {
  if (check.kind != Check::Kind::kLatencyAtMost && check.kind != Check::Kind::kWorstIntervalLatency)
    return "";
  if (m.method().contains("latency") && m.source() != "memory")
    return "that is only the time to reach memory; add fsync, dsync or direct";
  // Beyond p99, too few operations make a percentile only another name for the slowest.
  const double fewest = fewest_operations_for(check.statistic) / 3;
  return fewest >= 1000 && m.ops() < fewest
             ? fmt::format("{:.0f} operations are too few to show it; run for longer", m.ops())
             : "";
}

// Why a figure that meets a check still does not pass it. Empty if it does.
std::string lack_of_proof(const Check& check, const pb::Measurement& m) {
  if (check.kind == Check::Kind::kNoFindings || check.kind == Check::Kind::kOutage ||
      param_reads_as(m, "case", "cache"))
    return "";
  if (std::string doubt = doubt_about_latency(check, m); !doubt.empty()) return doubt;
  const bool is_accepted = check.kind == Check::Kind::kSource || is_source_accepted(check, m);
  if (is_accepted && m.source() == "memory") return "";
  const std::vector<std::string> codes = finding_codes(m);
  for (const std::string& code : codes) {
    if (code == "cached" || code == "unflushed") return code;
  }
  if (is_accepted || asks_for_a_cache(m) ||
      (is_proven(m) && std::ranges::none_of(codes, blames_a_cache)))
    return "";
  const std::string words = cached_share_in_words(m);
  return fmt::format("{}; {}accept that with source = \"{}\"",
                     words == "not known" ? "a cache may have given it" : words,
                     m.source() == "server" && m.bytes() > 0
                         ? "add --budget 3m to write more than the cache holds, or "
                         : "",
                     m.source());
}

Standing bare_standing(const Check& check, const pb::Measurement& m, const pb::Result& result) {
  if (!m.has_value()) return cannot_pass("no figure");
  if (m.unit() == "violations" && m.value() > 0 && check.kind != Check::Kind::kOutage)
    return cannot_pass(format_headline(m));
  const std::vector<std::string> codes = finding_codes(m);
  if (check.kind == Check::Kind::kNoFindings) {
    return codes.empty() ? Standing{0, "none"} : cannot_pass(join(codes, ", "));
  }
  for (const std::string& code : codes) {
    if (code == "path-failed" || code == "wrong-interface")
      return cannot_pass(fmt::format("{}, but {}", format_headline(m), code));
  }
  switch (check.kind) {
    case Check::Kind::kSource:
      return source_standing(check, m);
    case Check::Kind::kHostShare:
      return host_standing(check, m);
    case Check::Kind::kLatencyAtMost:
      return latency_standing(check, m);
    case Check::Kind::kWorstInterval:
    case Check::Kind::kWorstIntervalShare:
    case Check::Kind::kWorstIntervalLatency:
      return interval_standing(check, m);
    case Check::Kind::kInterference:
      return interference_standing(check, m, result);
    case Check::Kind::kAccelerators:
      return accelerator_standing(check, m);
    case Check::Kind::kTimeInAll:
      return time_standing(check, m);
    case Check::Kind::kOutage:
      return outage_standing(check, m);
    default:
      return figure_standing(check, m);
  }
}

Standing standing_of(const Check& check, const pb::Measurement& m, const pb::Result& result) {
  Standing standing = bare_standing(check, m, result);
  if (const std::string why = standing.margin >= 0 ? lack_of_proof(check, m) : ""; !why.empty()) {
    standing.is_unproven = true;
    standing.detail += ", but " + why;
  }
  return standing;
}

std::string subject_in_words(const Check& check) {
  std::string subject = check.test.empty() ? "every test" : check.test;
  for (const auto& [name, value] : check.where) subject += fmt::format(", {} {}", name, value);
  return subject;
}

// As it was written, since that is what both sides sign. A short form such as "500m" is explained.
std::string limit_in_words(const Check& check) {
  const std::string unit = written_limit(check).second;
  if (check.kind == Check::Kind::kHostShare || check.kind == Check::Kind::kWorstIntervalShare)
    return check.written + (unit.empty() ? "%" : "");
  if (!is_rate_unit(check.unit) || spells_out_a_rate(unit)) return check.written;
  if (unit.empty()) return fmt::format("{} {}", check.written, unit_symbol(check.unit));
  return fmt::format("{} ({})", check.written,
                     format_figure(check.test, unit_symbol(check.unit), check.limit));
}

std::string promise_in_words(const Check& check) {
  const std::string limit = printable(limit_in_words(check));
  switch (check.kind) {
    case Check::Kind::kAtLeast:
      return "at least " + limit;
    case Check::Kind::kAtMost:
      return "at most " + limit;
    case Check::Kind::kLatencyAtMost:
      return fmt::format("{} at most {}", check.statistic, limit);
    case Check::Kind::kHostShare:
      return fmt::format("no host under {} of the median", limit);
    case Check::Kind::kSource:
      return "source " + join(check.sources, " or ");
    case Check::Kind::kWorstInterval:
      return "no interval under " + limit;
    case Check::Kind::kWorstIntervalShare:
      return fmt::format("no interval under {} of the figure", limit);
    case Check::Kind::kWorstIntervalLatency:
      return "no interval's p99 over " + limit;
    case Check::Kind::kInterference:
      return fmt::format("at most {} times worse beside the other tests", check.written);
    case Check::Kind::kAccelerators:
      return "feeds at least " + counted(static_cast<size_t>(check.limit), "accelerator");
    case Check::Kind::kTimeInAll:
      return "done within " + limit;
    case Check::Kind::kOutage:
      return "no outage over " + limit;
    case Check::Kind::kNoFindings:
      break;
  }
  return "no findings";
}

}  // namespace

bool check_selects(const Check& check, const pb::Measurement& m) {
  if (!check.covers(m.test()) || is_unnamed_extra(check, m)) return false;
  if (check.kind == Check::Kind::kInterference && format_param(m, "company") != "together")
    return false;
  return std::ranges::all_of(
      check.where, [&](const auto& param) { return param_reads_as(m, param.first, param.second); });
}

pb::Verdict judge(const Check& check, const pb::Result& result) {
  Measurements selected;
  std::vector<Standing> standings;
  for (const pb::Measurement& m : result.results()) {
    if (!check_selects(check, m) || is_step_of_a_climb(check, m, result)) continue;
    selected.push_back(&m);
    standings.push_back(standing_of(check, m, result));
  }
  pb::Verdict verdict;
  Standing worst = cannot_pass("no such figure was measured");
  if (!selected.empty()) {
    const auto lowest = std::ranges::min_element(standings, {}, &Standing::rank);
    const pb::Measurement& m = *selected[lowest - standings.begin()];
    worst = *lowest;
    if (m.has_source()) verdict.set_source(m.source());
    std::erase_if(selected,
                  [&](const pb::Measurement* other) { return other->test() != m.test(); });
    const std::string params = describe_params(m, varying_params(selected));
    const std::string which(trim((m.test() == check.test ? "" : m.test()) + " " + params));
    const bool all_alike = check.kind == Check::Kind::kNoFindings && worst.margin >= 0;
    if (!which.empty() && !all_alike) worst.detail += " (" + which + ")";
  }
  // The figures that were never measured might have failed.
  if (worst.margin >= 0 && !has_status(result, RunStatus::kOk)) {
    worst = cannot_pass(worst.detail + ", but the run is incomplete");
  }

  verdict.set_subject(printable(subject_in_words(check)));
  verdict.set_promised(promise_in_words(check));
  verdict.set_check(verdict.subject() + ": " + verdict.promised());
  if (std::isfinite(worst.margin) && check.kind != Check::Kind::kNoFindings &&
      check.kind != Check::Kind::kSource)
    verdict.set_margin(worst.margin);
  verdict.set_passed(worst.margin >= 0 && !worst.is_unproven);
  verdict.set_verdict(verdict.passed() ? "pass" : worst.is_unproven ? "unproven" : "fail");
  verdict.set_detail(printable(worst.detail));
  return verdict;
}

void judge_all(const std::vector<Check>& checks, pb::Result& result) {
  std::vector<Check> source_checks;
  std::ranges::copy_if(checks, std::back_inserter(source_checks),
                       [](const Check& check) { return check.kind == Check::Kind::kSource; });
  for (Check check : checks) {
    check.source_checks = source_checks;
    const pb::Verdict verdict = judge(check, result);
    if (result.verdict() != "fail" && (!verdict.passed() || !result.has_verdict()))
      result.set_verdict(verdict.verdict());
    *result.add_checks() = verdict;
  }
}

}  // namespace lockstep
