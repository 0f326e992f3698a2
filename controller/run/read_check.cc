#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <set>

#include "common/text.h"
#include "common/units.h"
#include "controller/analysis/measure.h"
#include "controller/analysis/sources.h"
#include "controller/families/table.h"
#include "controller/model/nearest.h"
#include "controller/report/params.h"
#include "controller/run/check.h"
#include "controller/run/read_check.h"

namespace lockstep {
namespace {

// A bare number could be seconds or nanoseconds, bytes or operations.
void require_limit_unit(const std::string& text, std::string_view examples) {
  if (text.find_first_not_of("0123456789. ") == std::string::npos) {
    throw bad_input(
        fmt::format("'{}' has no unit; write it like {}", text.substr(0, 60), examples));
  }
}

void read_latency_limit(Check& check, const std::string& text) {
  require_limit_unit(text, R"("20ms" or "150us")");
  check.unit = Unit::kNanoseconds;
  check.limit = static_cast<double>(parse_duration(text).count());
}

void read_rate_limit(Check& check, std::string text) {
  require_limit_unit(text, R"("500MiB/s", "9gbit", "5000iops" or "20gflops")");
  const size_t flop = lower_case(text).find("flop");
  if (flop != std::string::npos) text.replace(flop, 2, "");
  const Rate rate = parse_rate(text);
  check.limit = rate.bytes_per_s + rate.ops_per_s;
  check.unit = rate.bytes_per_s > 0 ? Unit::kBytesPerSecond : Unit::kOpsPerSecond;
  if (flop != std::string::npos) check.unit = Unit::kFlopsPerSecond;
}

bool reads_as_time(const std::string& text) {
  const size_t digits = std::min(text.find_first_not_of("0123456789. "), text.size());
  return std::set<std::string>{"ns", "us", "µs", "ms", "s"}.contains(text.substr(digits));
}

void read_sources(Check& check, const std::string& text) {
  check.kind = Check::Kind::kSource;
  for (const std::string& word : split(text, ',')) {
    const std::string& name = check.sources.emplace_back(trim(word));
    if (!source_named(name))
      throw unknown_word("source", name, {kSourceNames.begin(), kSourceNames.end()});
  }
}

double read_plain_limit(const std::string& key, std::string_view text, std::string_view example) {
  double number = 0;
  const auto [stop, error] = std::from_chars(text.begin(), text.end(), number);
  if (error == std::errc() && stop == text.end() && number > 0 && number < 1e18) return number;
  throw bad_input(fmt::format("{} is a number above 0; write it like {}", key, example));
}

void read_worst_interval(Check& check, const std::string& typed) {
  check.kind =
      typed.ends_with('%') ? Check::Kind::kWorstIntervalShare : Check::Kind::kWorstInterval;
  if (check.kind == Check::Kind::kWorstInterval) return read_rate_limit(check, typed);
  check.limit = parse_percent(typed) / 100;
  if (check.limit <= 0.01 || check.limit > 1) {
    throw bad_input(
        R"(worst-interval-at-least is a rate or a share of the figure; write it like "400MiB/s" or "80%")");
  }
}

void read_condition(Check& check, const std::string& key, const std::string& typed) {
  // A rate's capitals tell bytes from bits.
  const std::string text = lower_case(typed);
  if (key == "no-findings") {
    if (text != "true") {
      throw bad_input("no-findings can only be true; to allow findings, remove it");
    }
  } else if (key == "source") {
    read_sources(check, text);
  } else if (key == "no-host-under") {
    check.kind = Check::Kind::kHostShare;
    check.limit = parse_percent(text) / 100;
    // 0.8 would be 0.8%, and pass nearly anything.
    if (check.limit <= 0.01 || check.limit > 1) {
      throw bad_input(R"(no-host-under is a percentage of the median; write it like "80%")");
    }
  } else if (key.starts_with("ops-")) {
    check.kind = key == "ops-at-least" ? Check::Kind::kAtLeast : Check::Kind::kAtMost;
    check.unit = Unit::kOpsPerSecond;
    check.limit = text.ends_with('s') && parse_rate(typed).ops_per_s > 0
                      ? parse_rate(typed).ops_per_s
                      : read_plain_limit(key, text, "5000");
  } else if (key == "worst-interval-at-least") {
    read_worst_interval(check, typed);
  } else if (key == "outage-at-most") {
    check.kind = Check::Kind::kOutage;
    read_latency_limit(check, text);
  } else if (key == "worst-interval-p99-at-most" || key == "time-at-most") {
    check.kind =
        key == "time-at-most" ? Check::Kind::kTimeInAll : Check::Kind::kWorstIntervalLatency;
    read_latency_limit(check, text);
  } else if (key == "interference-at-most") {
    check.kind = Check::Kind::kInterference;
    check.limit = read_plain_limit(key, text, "1.5");
    if (check.limit < 1) {
      throw bad_input(
          "interference-at-most is how many times worse the tests beside it may make it; give 1 or "
          "more");
    }
  } else if (key == "accelerators-at-least") {
    check.kind = Check::Kind::kAccelerators;
    check.limit = static_cast<double>(parse_count(text));
  } else if (key.ends_with("-at-most")) {
    check.kind = Check::Kind::kLatencyAtMost;
    check.statistic = key.substr(0, key.find('-'));
    read_latency_limit(check, text);
  } else {
    check.kind = key == "at-least" ? Check::Kind::kAtLeast : Check::Kind::kAtMost;
    reads_as_time(text) ? read_latency_limit(check, text) : read_rate_limit(check, typed);
  }
}

// A limit in another unit than its figure could only fail, and would do so after the whole run.
void fit_limit_to_tests(Check& check, const std::string& text, const CheckSubjects& subjects) {
  static const std::map<Unit, std::string> kExamples = {{Unit::kBytesPerSecond, "500MiB/s"},
                                                        {Unit::kOpsPerSecond, "5000iops"},
                                                        {Unit::kFlopsPerSecond, "20gflops"},
                                                        {Unit::kNanoseconds, "80us"},
                                                        {Unit::kBytes, "32MiB"}};
  if (check.kind != Check::Kind::kAtLeast && check.kind != Check::Kind::kAtMost &&
      check.kind != Check::Kind::kWorstInterval)
    return;
  std::vector<PlannedTest> tests;
  std::ranges::copy_if(subjects.tests(), std::back_inserter(tests),
                       [&](const PlannedTest& test) { return check.covers(test.name); });
  if (std::ranges::count(tests, Unit::kViolations, &PlannedTest::unit) > 0)
    throw bad_input(
        "integrity tests have no rate or time, and any violation fails the run; name another test");
  const auto is_size = [](const PlannedTest& test) { return test.unit == Unit::kBytes; };
  if (check.unit == Unit::kBytesPerSecond && text.find_first_of("/st") == std::string::npos &&
      std::ranges::all_of(tests, is_size)) {
    check.unit = Unit::kBytes;
  }
  const auto fits = [&](const PlannedTest& test) {
    return test.unit == check.unit || (check.unit == Unit::kOpsPerSecond && test.counts_operations);
  };
  const auto misfit = std::ranges::find_if_not(tests, fits);
  // `where` may leave the misfits out, and that is known only once they have run.
  if (misfit == tests.end() || (!check.where.empty() && std::ranges::any_of(tests, fits))) return;
  throw bad_input(fmt::format(
      R"({} is measured in {}, so '{}' is no limit for it; write one like "{}", or name another test)",
      misfit->name, unit_symbol(misfit->unit), text.substr(0, 60), kExamples.at(misfit->unit)));
}

void require_planned_test(const std::string& name, const CheckSubjects& subjects) {
  std::set<std::string> known;
  for (const PlannedTest& test : subjects.tests())
    known.insert({test.name, family_name(test.name)});
  if (!known.contains(name))
    throw unknown_word("test (in this plan)", name, {known.begin(), known.end()});
}

void require_known_param(const std::string& param, const CheckSubjects& subjects) {
  const std::set<std::string>& known = subjects.params();
  if (!known.contains(param)) throw unknown_word("parameter", param, {known.begin(), known.end()});
}

}  // namespace

// Some params are settled only as a test runs, but those are named after options too.
CheckSubjects::CheckSubjects()
    : params_{"case", "clients", "company", "duration-s", "name", "target"} {
  for (const Family& family : families()) {
    for (const Option& option : family.options) params_.insert(option.name);
  }
}

void CheckSubjects::add(const Step& step) {
  for (const PlannedTest& test : step.tests) {
    if (std::ranges::count(tests_, test) == 0) tests_.push_back(test);
  }
  for (const auto& [name, value] : step.params.values()) {
    params_.insert(with_dashes(name));
  }
}

const std::vector<std::string>& check_conditions() {
  static const std::vector<std::string> kConditions = {"at-least",
                                                       "at-most",
                                                       "p50-at-most",
                                                       "p90-at-most",
                                                       "p99-at-most",
                                                       "p999-at-most",
                                                       "p9999-at-most",
                                                       "max-at-most",
                                                       "no-host-under",
                                                       "no-findings",
                                                       "source",
                                                       "ops-at-least",
                                                       "ops-at-most",
                                                       "worst-interval-at-least",
                                                       "worst-interval-p99-at-most",
                                                       "interference-at-most",
                                                       "accelerators-at-least",
                                                       "time-at-most",
                                                       "outage-at-most"};
  return kConditions;
}

Check read_check(const pb::CheckSpec& spec, const CheckSubjects& subjects, const Origins& origins,
                 const std::string& part) {
  Check check{.test = lower_case(trim(spec.test()))};
  if (!check.test.empty())
    origins.at(part + "/test", [&] { require_planned_test(check.test, subjects); });
  for (const auto& param : spec.where()) {
    origins.at(part + "/where/" + param.first, [&] { require_known_param(param.first, subjects); });
    check.where[param.first] = lower_case(trim(param.second));
  }
  origins.at(part, [&] {
    if (spec.condition().empty())
      throw bad_input("this check has no condition; add one, such as at-least or no-findings");
    if (std::ranges::count(check_conditions(), spec.condition()) == 0) {
      throw unknown_word("condition", spec.condition(), check_conditions());
    }
    const std::string& limit = check.written = trim(spec.limit());
    read_condition(check, spec.condition(), limit);
    fit_limit_to_tests(check, lower_case(limit), subjects);
  });
  return check;
}

}  // namespace lockstep
