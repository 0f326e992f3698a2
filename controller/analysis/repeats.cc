#include "controller/analysis/repeats.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/math/distributions/students_t.hpp>
#include <cmath>
#include <numeric>

#include "common/statistics.h"
#include "common/units.h"
#include "controller/analysis/findings.h"

namespace lockstep {
namespace {

// The standard deviation over the mean, which unlike the spread does not grow with more runs.
constexpr double kNoisyVariation = 0.05;

// Student's t for a two-sided 95% interval.
double student_t(size_t degrees) {
  return boost::math::quantile(boost::math::students_t(static_cast<double>(degrees)), 0.975);
}

// There are two or more, and each has a value.
pb::Measurement combine_like_runs(std::vector<pb::Measurement> runs) {
  std::vector<double> values;
  std::ranges::transform(runs, std::back_inserter(values), &pb::Measurement::value);
  std::ranges::sort(runs, {}, &pb::Measurement::value);
  pb::Measurement combined = runs[(runs.size() - 1) / 2];
  combined.set_value(median(values));
  if (runs.size() % 2 == 0) {
    combined.add_notes(
        "The figure lies between the two middle runs; the details are of the lower.");
  }
  for (const pb::Measurement& run : runs) inherit_doubts(combined, run);

  const auto count = static_cast<double>(values.size());
  const double mean = std::reduce(values.begin(), values.end()) / count;
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  const double deviation = std::sqrt(squares / (count - 1));
  const double margin = student_t(values.size() - 1) * deviation / std::sqrt(count);
  pb::Repeats& repeats = *combined.mutable_repeats();
  repeats.mutable_values()->Assign(values.begin(), values.end());
  if (combined.value() > 0) {
    repeats.set_spread((runs.back().value() - runs.front().value()) / combined.value());
  }
  repeats.set_ci_low(std::max(0.0, mean - margin));
  repeats.set_ci_high(mean + margin);
  if (deviation > kNoisyVariation * mean) {
    add_finding(combined, "repeats-vary",
                {{"runs", count},
                 {"least_rate", runs.front().value()},
                 {"most_rate", runs.back().value()}});
  }
  return combined;
}

}  // namespace

pb::Measurement combine_repeats(std::vector<pb::Measurement> runs) {
  const auto broken = std::ranges::find_if_not(runs, &pb::Measurement::has_value);
  if (broken != runs.end()) return std::move(*broken);
  // Under --keep-going a fleet only shrinks, and a smaller one measures something else.
  const auto clients = [](const pb::Measurement& run) {
    const auto found = run.params().find("clients");
    return found == run.params().end() ? run.hosts_size() : found->second.number_value();
  };
  const double at_first = clients(runs.at(0));
  const size_t made = runs.size();
  const size_t left_out =
      std::erase_if(runs, [&](const pb::Measurement& run) { return clients(run) != at_first; });
  pb::Measurement combined =
      runs.size() == 1 ? std::move(runs[0]) : combine_like_runs(std::move(runs));
  if (left_out > 0) {
    combined.add_notes(
        fmt::format("{} of the {} repeats ran after a host was lost, and {} left out.", left_out,
                    made, left_out == 1 ? "is" : "are"));
  }
  return combined;
}

}  // namespace lockstep
