#include "controller/model/options.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <utility>

#include "common/error.h"
#include "common/limits.h"
#include "common/text.h"
#include "controller/model/foreign_words.h"
#include "controller/model/shapes.h"

namespace lockstep {
namespace {

using Kind = Option::Kind;

void check_bounds(const Option& option, double value, std::string_view text) {
  const auto shown = [&](uint64_t bound) {
    if (option.kind == Kind::kSize) return format_bytes(static_cast<double>(bound));
    if (option.kind == Kind::kDuration) return format_ns(static_cast<double>(bound));
    return std::to_string(bound);
  };
  if (value < static_cast<double>(option.least)) {
    throw bad_input(fmt::format("{} is too small; give at least {}", text, shown(option.least)));
  }
  if (value > static_cast<double>(option.most)) {
    throw bad_input(fmt::format("{} is over the limit; give at most {}", text, shown(option.most)));
  }
}

uint64_t read_bounded(const Option& option, std::string_view text) {
  const uint64_t number = option.kind == Kind::kSize ? parse_size(text) : parse_count(text);
  check_bounds(option, static_cast<double>(number), text);
  return number;
}

// Reads "4k", or a range: "4k..1m" doubles, and "0-3" counts up.
void append_numbers(const Option& option, std::string_view text, std::vector<std::string>& values) {
  const bool doubles = option.kind != Kind::kNumbers;
  const std::string_view joint = doubles ? ".." : "-";
  const size_t at = option.sweeps || !doubles ? text.find(joint) : std::string_view::npos;
  const uint64_t first = read_bounded(option, text.substr(0, at));
  const uint64_t last =
      at == std::string_view::npos ? first : read_bounded(option, text.substr(at + joint.size()));
  if (last < first) throw bad_input(fmt::format("{} runs backwards; put the smaller first", text));
  for (uint64_t number = first; number <= last && values.size() <= kMaxPhases;
       number = doubles ? std::max<uint64_t>(1, number * 2) : number + 1) {
    values.push_back(std::to_string(number));
  }
}

// Results are paired by a rate's text, so it keeps its capitals only where they change its meaning.
std::string plain_rate(const std::string& text) {
  const double bytes_per_s = parse_rate(text).bytes_per_s;
  return parse_rate(lower_case(text)).bytes_per_s == bytes_per_s ? lower_case(text) : text;
}

// Reads "50m", or a range that doubles: "100iops..800iops", "100..800iops".
void append_rates(const Option& option, const std::string& text, std::vector<std::string>& values) {
  const size_t joint = option.sweeps ? text.find("..") : std::string::npos;
  if (joint == std::string::npos) {
    values.push_back(plain_rate(text));
    return;
  }
  const auto unit_of = [](const std::string& rate) {
    return rate.substr(std::min(rate.find_first_not_of("0123456789."), rate.size()));
  };
  const std::string last(trim(text.substr(joint + 2)));
  std::string first(trim(text.substr(0, joint)));
  if (unit_of(first).empty()) first += unit_of(last);
  const Rate low = parse_rate(first);
  const Rate high = parse_rate(last);
  if ((low.ops_per_s > 0) != (high.ops_per_s > 0)) {
    throw bad_input(fmt::format("{} mixes bytes and operations; give both ends in one", text));
  }
  // The slack keeps rounding from losing the last step.
  const double span = high.as_ops_per_s(1) / low.as_ops_per_s(1) * (1 + 1e-9);
  if (span < 1) throw bad_input(fmt::format("{} runs backwards; put the smaller first", text));
  double number = 0;
  std::from_chars(first.data(), first.data() + first.size(), number, std::chars_format::fixed);
  for (int doublings = 0; std::ldexp(1, doublings) <= span; ++doublings) {
    values.push_back(
        plain_rate(fmt::format("{:.15g}{}", std::ldexp(number, doublings), unit_of(first))));
  }
}

void append_value(const Option& option, const std::string& text, std::vector<std::string>& values) {
  const std::string word = our_word_for_choice(lower_case(text));
  if (std::ranges::count(option.choices, word) > 0) {
    values.push_back(word);
    return;
  }
  if (option.mixes && is_size_mix(word)) {
    for (const pb::WeightedSize& size : parse_size_mix(word)) {
      check_bounds(option, static_cast<double>(size.bytes()), std::to_string(size.bytes()));
    }
    values.push_back(join(split_words(word), ""));
    return;
  }
  switch (option.kind) {
    case Kind::kSize:
    case Kind::kCount:
    case Kind::kNumbers:
      append_numbers(option, text, values);
      return;
    case Kind::kChoice:
    case Kind::kChoices:
      throw bad_input(fmt::format("'{}' is unknown; choose from {}", text.substr(0, 60),
                                  join(option.choices, ", ")));
    case Kind::kFlag:
      if (word != "true" && word != "false") throw bad_input("it is either true or false");
      break;
    case Kind::kDuration:
      check_bounds(option, static_cast<double>(parse_duration(text).count()), text);
      break;
    case Kind::kPercent:
      check_bounds(option, parse_percent(text), text);
      break;
    case Kind::kRate:
      append_rates(option, text, values);
      return;
    case Kind::kText:
      break;
  }
  values.push_back(word);
}

size_t leading_digits(const std::string& text) {
  return std::min(text.find_first_not_of("0123456789"), text.size());
}

// "1,5g" and "4,8k" may be a decimal or lack a unit, whereas "512,4k" and "0,4k" are lists.
void refuse_ambiguous_sizes(const std::string& bare, const std::string& next) {
  const size_t digits = leading_digits(next);
  const bool are_numerals = !bare.empty() && leading_digits(bare) == bare.size() && digits > 0;
  if (!are_numerals || bare.size() > 3 || digits > 3 ||
      next.find_first_of(".:+") != std::string::npos) {
    return;
  }
  const uint64_t first = parse_count(bare);
  const std::string unit = next.substr(digits);
  const bool is_round = std::has_single_bit(parse_count(next.substr(0, digits)));
  const bool is_tiny = first > 0 && first < 8;
  if (unit.empty() ? !is_tiny || digits < 3 || is_round
                   : !is_tiny && (is_round || (first >= 64 && std::has_single_bit(first)))) {
    return;
  }
  const std::string meant =
      unit.empty() ? bare + next : fmt::format("{0}.{1}, or {0}{2},{1}", bare, next, unit);
  throw bad_input(fmt::format("{0},{1} is ambiguous; write {2}, or {0}b,{1} if the first is {3}",
                              bare, next, meant, counted(first, "byte")));
}

std::vector<std::string> read_values(const Option& option, std::string_view text) {
  if (option.kind == Kind::kText) {
    if (text.empty()) throw bad_input("the value is empty; give one");
    return {std::string(text)};
  }
  const bool is_list =
      option.sweeps || option.kind == Kind::kChoices || option.kind == Kind::kNumbers;
  std::vector<std::string> values;
  std::string previous;
  for (const std::string& piece :
       is_list ? split(text, ',') : std::vector{std::string(trim(text))}) {
    // "1,024" is far more likely a number than a list.
    if (option.kind == Kind::kSize && !values.empty() && piece.size() > 1 && piece[0] == '0' &&
        piece[1] != '.') {
      throw bad_input(fmt::format("a comma makes a list, so write {} without one", text));
    }
    append_value(option, piece, values);
    if (option.kind == Kind::kSize) refuse_ambiguous_sizes(std::exchange(previous, piece), piece);
  }
  if (values.size() > kMaxPhases) throw bad_input(fmt::format("it has over {} values", kMaxPhases));
  return values;
}

}  // namespace

Options operator+(Options first, const Options& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Options grouped(const std::string& group, Options options) {
  for (Option& option : options) option.group = group;
  return options;
}

Option Option::flag(std::string name, std::string help) {
  return {.name = std::move(name), .kind = Kind::kFlag, .help = std::move(help)};
}

Option Option::size(std::string name, std::string help, uint64_t most, uint64_t least) {
  return {std::move(name), Kind::kSize, "Work", std::move(help), "", {}, least, most};
}

Option Option::count(std::string name, std::string help, uint64_t most, uint64_t least) {
  return {std::move(name), Kind::kCount, "Work", std::move(help), "", {}, least, most};
}

Option Option::numbers(std::string name, std::string help, uint64_t most) {
  return {std::move(name), Kind::kNumbers, "Work", std::move(help), "", {}, 0, most};
}

Option Option::duration(std::string name, std::string help, Nanos least, Nanos most) {
  const auto ns = [](Nanos span) { return static_cast<uint64_t>(span.count()); };
  return {std::move(name), Kind::kDuration, "Work", std::move(help), "", {}, ns(least), ns(most)};
}

Option Option::percent(std::string name, std::string help, uint64_t least, uint64_t most) {
  return {std::move(name), Kind::kPercent, "Work", std::move(help), "", {}, least, most};
}

Option Option::choice(std::string name, std::string help, std::vector<std::string> choices) {
  return {std::move(name), Kind::kChoice, "Work", std::move(help), "", std::move(choices)};
}

Option Option::text(std::string name, std::string placeholder, std::string help, Reach reach) {
  return {.name = std::move(name),
          .help = std::move(help),
          .placeholder = std::move(placeholder),
          .reach = reach};
}

bool Settings::meets(const std::string& condition) const {
  const size_t equals = condition.find('=');
  const std::string name = condition.substr(0, equals);
  if (equals == std::string::npos || !defines(name)) return is_on(name);
  const std::vector<std::string> chosen = values(name);
  const std::vector<std::string> wanted = split(condition.substr(equals + 1), ',');
  return std::ranges::find_first_of(chosen, wanted) != chosen.end();
}

bool Settings::defines(std::string_view name) const {
  return std::ranges::find(*options_, name, &Option::name) != options_->end();
}

const Option& Settings::option(const std::string& name) const {
  const auto found = std::ranges::find(*options_, name, &Option::name);
  if (found == options_->end()) throw bad_input(fmt::format("there is no option --{}", name));
  return *found;
}

void Settings::set(const std::string& name, std::string_view value) {
  const Option& definition = option(name);
  try {
    if (!definition.refusal.empty()) throw bad_input(definition.refusal + "; drop it");
    given_[name] = read_values(definition, value);
    typed_[name] = value;
  } catch (const Error& error) {
    throw bad_input(fmt::format("--{}: {}", name, error.what()));
  }
}

void Settings::add(const std::string& name, const std::string& value) {
  set(name, option(name).repeats && given(name) ? typed(name) + "," + value : value);
}

std::vector<std::string> Settings::values(const std::string& name) const {
  if (given(name)) return given_.at(name);
  const Option& definition = option(name);
  if (definition.fallback.empty()) return {};
  return read_values(definition, definition.fallback);
}

std::string Settings::text(const std::string& name) const {
  const std::vector<std::string> all = values(name);
  return all.empty() ? "" : all[0];
}

uint64_t Settings::number(const std::string& name) const {
  return has(name) ? parse_count(text(name)) : 0;
}

std::vector<uint64_t> Settings::numbers(const std::string& name) const {
  std::vector<uint64_t> all;
  std::ranges::transform(values(name), std::back_inserter(all), parse_count);
  return all;
}

double Settings::percent(const std::string& name) const {
  return has(name) ? parse_percent(text(name)) : 0;
}

Nanos Settings::duration(const std::string& name) const {
  return has(name) ? parse_duration(text(name)) : 0ns;
}

Rate Settings::rate(const std::string& name) const {
  return has(name) ? parse_rate(text(name)) : Rate{};
}

std::vector<Settings> Settings::sweep() const {
  Options swept;
  uint64_t combinations = 1;
  Settings base = *this;
  for (const Option& candidate : *options_) {
    if (!candidate.sweeps || values(candidate.name).size() < 2) continue;
    combinations *= values(candidate.name).size();
    if (combinations > kMaxPhases) {
      throw bad_input(
          fmt::format("the sweep has over {} phases, the limit; narrow it", kMaxPhases));
    }
    swept.push_back(candidate);
    base.given_.erase(candidate.name);
    base.typed_.erase(candidate.name);
  }
  std::vector<Settings> points = {base};
  for (const Option& axis : swept) {
    const std::vector<std::string> axis_values = values(axis.name);
    std::vector<Settings> wider;
    for (const Settings& point : points) {
      for (const std::string& value : axis_values) {
        wider.emplace_back(point).given_[axis.name] = {value};
        wider.back().typed_[axis.name] = value;
      }
    }
    points = std::move(wider);
  }
  return points;
}

}  // namespace lockstep
