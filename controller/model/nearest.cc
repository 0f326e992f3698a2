#include "controller/model/nearest.h"

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <utility>

#include <fmt/format.h>
#include "common/text.h"
#include "controller/model/foreign_words.h"

namespace lockstep {
namespace {

size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const size_t replaced = diagonal + (letter == to[i - 1] ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({replaced, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::optional<std::string> nearest(const std::string& word,
                                   const std::vector<std::string>& candidates) {
  const std::string typed = lower_case(word.substr(0, 64));
  std::optional<std::string> best;
  size_t to_beat = (typed.size() / 2) + 1;
  for (const std::string& candidate : candidates) {
    const bool shortened = typed.size() >= 3 && candidate.starts_with(typed);
    const size_t distance =
        std::min<size_t>(edit_distance(typed, candidate), shortened ? 1 : SIZE_MAX);
    if (distance >= to_beat) continue;
    to_beat = distance;
    best = candidate;
  }
  return best;
}

Error unknown_word(std::string_view what, std::string_view word,
                   const std::vector<std::string>& known) {
  constexpr size_t kLongestShown = 60;
  constexpr size_t kMostWordsListed = 16;
  word = word.substr(0, kLongestShown);
  const auto near =
      what.ends_with("key") ? option_meant_by(word, known) : nearest(std::string(word), known);
  std::string remedy = "choose from " + join(known, ", ");
  if (known.size() > kMostWordsListed) {
    remedy = what.ends_with("key") ? "keys are named as the options in 'lockstep FAMILY --help'"
                                   : "'lockstep run PLAN --dry-run' shows the plan's own";
  }
  if (near) remedy = "did you mean '" + *near + "'?";
  return bad_input(fmt::format("unknown {} '{}'; {}", what, word, remedy));
}

}  // namespace lockstep
