#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "proto/result.pb.h"

namespace lockstep {

// How far apart two runs of the same thing can lie by chance.
struct Noise {
  // What would narrow it.
  enum class Cure : uint8_t { kRepeats, kLongerRun, kQuiet, kNone };

  // As a ratio of the greater figure to the lesser: 1.05 for 5%.
  double ratio = 1;
  // "repeats", "history", "intervals", or what else it is known from.
  std::string source;
  Cure cure = Cure::kRepeats;
};

// `past` has the values of earlier runs like the old one, oldest first. The more `figures` a
// comparison has, the wider each one's noise, so that chance fails the whole no more often.
// Nothing where there is no evidence.
std::optional<Noise> noise_between(const pb::Measurement& before, const pb::Measurement& after,
                                   std::span<const double> past, size_t figures);
// The same for the most extreme of many changes (as logarithms of ratios), from their own scatter.
std::optional<Noise> noise_among(std::span<const double> changes);

// Figures that agree more closely than this do so by rounding or a cap.
inline constexpr double kLeastScatter = 0.005;

double squares_about_mean(std::span<const double> values);
// A few runs can agree by luck, so this takes in one more that is a little off.
double deviation_with_prior(double squares, double degrees);
// The standard deviation of a series, from its successive differences, which a step or a few
// outliers hardly move. It needs two values.
double scatter_of(std::span<const double> values);
// The value that Student's t exceeds with that chance.
double t_exceeded(double degrees, double chance);

}  // namespace lockstep
