#include "controller/report/filer_answer.h"

#include <fmt/format.h>
#include <algorithm>
#include <cmath>

#include "common/statistics.h"
#include "common/text.h"
#include "common/units.h"
#include "controller/analysis/cached_share.h"
#include "controller/analysis/figure_facts.h"
#include "controller/analysis/limits.h"
#include "controller/report/integrity_text.h"
#include "controller/report/params.h"
#include "controller/report/summary.h"

namespace lockstep {
namespace {

// Null if there is none. Of a climb, it is the knee.
const pb::Measurement* figure_named(const pb::Result& result, const std::string& name,
                                    const std::string& test, const std::string& part = "") {
  const pb::Measurement* found = nullptr;
  for (const pb::Measurement& figure : result.results()) {
    if (figure.has_value() && figure.test() == test && format_param(figure, "name") == name &&
        format_param(figure, "case") == part &&
        (found == nullptr || std::ranges::count(figure.marks(), "knee") > 0))
      found = &figure;
  }
  return found;
}

std::string doubt_and_limit(const pb::Measurement& figure) {
  std::string words;
  if (figure.has_limit() && figure.limit().code() != "unknown" &&
      figure.limit().code() != "offered")
    words = ", limited by " + limit_name(figure.limit().code());
  return words +
         (is_proven(figure) || asks_for_a_cache(figure) ? "" : ", though a cache may have helped");
}

std::string throughput_sentences(const pb::Result& result) {
  std::string text;
  for (const auto& [test, verb] : {std::pair{"disk.read", "reads"}, {"disk.write", "writes"}}) {
    const pb::Measurement* figure = figure_named(result, "throughput", test);
    if (figure == nullptr) continue;
    text += fmt::format("{} {} {}{} with {}{}. ", text.empty() ? "The filer" : "It", verb,
                        is_proven(*figure) ? "a sustained " : "", format_headline(*figure),
                        counted(static_cast<size_t>(workers_of(*figure)), "worker"),
                        doubt_and_limit(*figure));
  }
  const pb::Measurement* read = figure_named(result, "throughput", "disk.read");
  const pb::Measurement* cache = figure_named(result, "throughput", "disk.read", "cache");
  if (read != nullptr && cache != nullptr) {
    text += fmt::format("Its cache holds about {}, and serves {}. ",
                        format_bytes(counter_of(*read, "cache_bytes").value_or(0)),
                        format_headline(*cache));
  }
  return text;
}

std::string small_operation_sentences(const pb::Result& result) {
  std::string text;
  if (const pb::Measurement* small = figure_named(result, "small", "disk.mixed", "total")) {
    text = fmt::format("It carries {} random operations of 4 KiB a second{}, with a p99 of {}{}. ",
                       format_count(small->ops_per_s()),
                       asks_for_a_cache(*small) ? " on data in its cache" : "",
                       format_ns(small->latency_ns().p99()), doubt_and_limit(*small));
  }
  std::vector<std::string> rates;
  double shortest_s = HUGE_VAL;
  for (const auto& [test, verb] : {std::pair{"meta.create", "creates"},
                                   {"meta.stat", "examines"},
                                   {"meta.unlink", "removes"}}) {
    const pb::Measurement* figure = figure_named(result, "metadata", test);
    if (figure == nullptr) return text;
    rates.push_back(fmt::format("{} {}", verb, format_count(figure->value())));
    shortest_s = std::min(shortest_s, figure->window_s());
  }
  return text + fmt::format("Each second it {} files, {} and {}, perhaps in its memory alone{}. ",
                            rates[0], rates[1], rates[2],
                            shortest_s < 1 ? ", and measured over less than a second" : "");
}

std::string client_sentences(const pb::Result& result) {
  const pb::Measurement* one = figure_named(result, "one-client", "disk.randread");
  const pb::Measurement* all = figure_named(result, "all-clients", "disk.randread");
  if (one == nullptr || all == nullptr) return "";
  std::vector<double> rates;
  const pb::HostFigure* slowest = nullptr;
  for (const pb::HostFigure& host : all->hosts()) {
    if (!host.has_value()) continue;
    rates.push_back(host.value());
    if (slowest == nullptr || host.value() < slowest->value()) slowest = &host;
  }
  if (slowest == nullptr || rates.size() < 2)
    return "With one client, nothing shows how it scales. ";
  return fmt::format(
      "In random reads from its cache, one client gets {} and {} together get {}{}. The slowest is "
      "{}, at {} of the median. ",
      format_headline(*one), rates.size(), format_headline(*all), doubt_and_limit(*all),
      slowest->name(), format_share(slowest->value() / median(rates)));
}

}  // namespace

std::string filer_answer(const pb::Result& result) {
  return std::string(trim(throughput_sentences(result) + small_operation_sentences(result) +
                          client_sentences(result) + integrity_answer(result)));
}

}  // namespace lockstep
