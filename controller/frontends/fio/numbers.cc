#include "controller/frontends/fio/numbers.h"

#include <fmt/format.h>

#include <charconv>
#include <cmath>
#include <map>

#include "common/error.h"
#include "common/text.h"

namespace lockstep::fio {
namespace {

constexpr uint64_t kLargestInteger = uint64_t{1} << 62;

class Arithmetic {
 public:
  explicit Arithmetic(std::string_view text) : text_(text), rest_(text) {}

  uint64_t value() {
    const long double result = sum();
    if (!trim(rest_).empty()) refuse();
    if (!std::isfinite(result) || result < 0 || result > kLargestInteger) {
      throw bad_input(fmt::format("{} is negative, too large or a division by zero", text_));
    }
    return static_cast<uint64_t>(result);
  }

 private:
  static constexpr size_t kDeepest = 64;

  [[noreturn]] void refuse() const {
    throw bad_input(fmt::format("'{}' is not arithmetic; use plain numbers, + - * / % ^ and ( )",
                                text_.substr(0, 80)));
  }
  bool take(char symbol) {
    rest_ = trim(rest_);
    if (!rest_.starts_with(symbol)) return false;
    rest_.remove_prefix(1);
    return true;
  }
  long double sum() {
    for (long double result = product();;) {
      if (take('+')) {
        result += product();
      } else if (take('-')) {
        result -= product();
      } else {
        return result;
      }
    }
  }
  long double product() {
    for (long double result = power();;) {
      if (take('*')) {
        result *= power();
      } else if (take('/')) {
        result /= power();
      } else if (take('%')) {
        result = std::fmod(result, power());
      } else {
        return result;
      }
    }
  }
  long double power() {
    if (++depth_ > kDeepest) refuse();
    long double result = take('-') ? -power() : operand();
    if (take('^')) result = std::pow(result, power());
    --depth_;
    return result;
  }
  long double operand() {
    if (take('(')) {
      const long double inner = sum();
      if (!take(')')) refuse();
      return inner;
    }
    double number = 0;
    const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), number);
    if (error != std::errc()) refuse();
    rest_.remove_prefix(end - rest_.begin());
    return number;
  }

  std::string_view text_;
  std::string_view rest_;
  size_t depth_ = 0;
};

// The number, and its suffix in lower case.
std::pair<uint64_t, std::string> number_and_suffix(std::string_view text) {
  const std::string lower = lower_case(text);
  const bool hex = lower.starts_with("0x");
  const char* last = lower.data() + lower.size();
  uint64_t number = 0;
  const auto [end, error] =
      std::from_chars(lower.data() + (hex ? 2 : 0), last, number, hex ? 16 : 10);
  if (error == std::errc::result_out_of_range) throw bad_input("the number is too large");
  if (error != std::errc()) throw bad_input("it must be a whole number, 0 or more");
  if (end != last && *end == '.') {
    throw bad_input("fio would drop all from the point on; use a whole number of a smaller unit");
  }
  return {number, std::string(trim({end, last}))};
}

uint64_t scaled(uint64_t number, uint64_t factor) {
  if (number > kLargestInteger / factor) throw bad_input("the number is too large");
  return number * factor;
}

}  // namespace

uint64_t evaluate(std::string_view expression) { return Arithmetic(expression).value(); }

uint64_t read_integer(std::string_view text, KiloBase base) {
  text = trim(text);
  if (text.starts_with('(')) return evaluate(text);
  auto [number, suffix] = number_and_suffix(text);
  // The manual gives Ki the other base too, but fio itself gives it only to KiB.
  const bool other_base = suffix.ends_with("ib");
  if (suffix.ends_with('b')) suffix.pop_back();
  if (suffix.empty()) return scaled(number, 1);
  const size_t power = std::string_view("kmgtp").find(suffix[0]);
  if (power == std::string_view::npos || (suffix.size() > 1 && suffix.substr(1) != "i")) {
    throw bad_input("its unit is unknown; use k, m, g, t or p");
  }
  const uint64_t kilo = (base == KiloBase::kBinary) != other_base ? 1024 : 1000;
  for (size_t i = 0; i <= power; ++i) number = scaled(number, kilo);
  return number;
}

Nanos read_time(std::string_view text, Nanos unit) {
  static const std::map<std::string, Nanos> kUnits = {
      {"d", 24h},  {"h", 1h},     {"m", 1min}, {"min", 1min}, {"s", 1s},
      {"sec", 1s}, {"msec", 1ms}, {"ms", 1ms}, {"usec", 1us}, {"us", 1us}};
  text = trim(text);
  if (text.starts_with('(')) return Nanos(scaled(evaluate(text), Nanos(1us).count()));
  const auto [number, suffix] = number_and_suffix(text);
  if (!suffix.empty() && !kUnits.contains(suffix)) {
    throw bad_input("its unit is unknown; use us, ms, s, m, h or d");
  }
  return Nanos(scaled(number, (suffix.empty() ? unit : kUnits.at(suffix)).count()));
}

double read_real(std::string_view text) {
  text = trim(text);
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end() || !std::isfinite(number) || number < 0) {
    throw bad_input(fmt::format("'{}' is not a number, 0 or more", text));
  }
  return number;
}

std::pair<std::string, std::string> range_ends(std::string_view text) {
  int depth = 0;
  for (size_t i = 1; i <= text.size(); ++i) {
    depth += static_cast<int>(text[i - 1] == '(') - static_cast<int>(text[i - 1] == ')');
    if (depth == 0 && i < text.size() && (text[i] == '-' || text[i] == ':')) {
      return {std::string(text.substr(0, i)), std::string(text.substr(i + 1))};
    }
  }
  return {std::string(text), std::string(text)};
}

std::vector<std::string> colon_list(std::string_view text) {
  std::vector<std::string> pieces(1);
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == ':') {
      pieces.emplace_back();
    } else {
      if (text.substr(i).starts_with("\\:")) ++i;
      pieces.back() += text[i];
    }
  }
  std::erase(pieces, "");
  return pieces;
}

}  // namespace lockstep::fio
