#include "common/units.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <map>
#include <optional>
#include <span>

#include "common/error.h"
#include "common/text.h"

namespace lockstep {
namespace {

// Leaves room to add such values without overflow.
constexpr double kLargestQuantity = 0x1p62;

struct Quantity {
  double number;
  std::string suffix;
};

std::optional<Quantity> read_quantity(std::string_view text) {
  text = trim(text);
  const size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
  const std::string_view numeral = text.substr(0, digits);
  double number = 0;
  const auto [end, error] = std::from_chars(numeral.begin(), numeral.end(), number);
  if (error != std::errc() || end != numeral.end()) return std::nullopt;
  return Quantity{number, lower_case(trim(text.substr(digits)))};
}

bool remove_suffix(std::string& text, std::string_view suffix) {
  if (!text.ends_with(suffix)) return false;
  text.resize(text.size() - suffix.size());
  return true;
}

// The quantity, where its suffix is nothing or one of k, m, g, t and p.
std::optional<double> with_prefix(const Quantity& quantity, double base) {
  if (quantity.suffix.empty()) return quantity.number;
  const size_t power = std::string_view("kmgtp").find(quantity.suffix);
  if (quantity.suffix.size() != 1 || power == std::string_view::npos) return std::nullopt;
  return quantity.number * std::pow(base, power + 1);
}

std::optional<double> as_bytes(Quantity quantity) {
  if (remove_suffix(quantity.suffix, "b") && quantity.suffix.size() == 2) {
    remove_suffix(quantity.suffix, "i");
  }
  return with_prefix(quantity, 1024);
}

// One number and its unit, in nanoseconds.
std::optional<double> as_nanos(std::string_view text) {
  static const std::map<std::string, double> kNanosIn = {
      {"ns", 1},       {"us", 1e3},      {"µs", 1e3},   {"ms", 1e6},      {"s", 1e9},
      {"nsec", 1},     {"usec", 1e3},    {"μs", 1e3},   {"msec", 1e6},    {"sec", 1e9},
      {"second", 1e9}, {"m", 60e9},      {"min", 60e9}, {"minute", 60e9}, {"h", 3600e9},
      {"hr", 3600e9},  {"hour", 3600e9}, {"d", 864e11}, {"day", 864e11}};
  auto quantity = read_quantity(text);
  if (!quantity) return std::nullopt;
  if (!quantity->suffix.ends_with("ss") && !kNanosIn.contains(quantity->suffix)) {
    remove_suffix(quantity->suffix, "s");
  }
  if (!kNanosIn.contains(quantity->suffix)) return std::nullopt;
  return quantity->number * kNanosIn.at(quantity->suffix);
}

// "1h30m": every number has a unit.
std::optional<double> as_sum_of_nanos(std::string_view text) {
  constexpr std::string_view kNumeral = "0123456789.";
  double sum = 0;
  do {
    const size_t end = text.find_first_of(kNumeral, text.find_first_not_of(kNumeral));
    const auto part = as_nanos(text.substr(0, end));
    if (!part) return std::nullopt;
    sum += *part;
    text.remove_prefix(std::min(end, text.size()));
  } while (!text.empty());
  return sum;
}

// As batch systems write a time: SECONDS, MM:SS, HH:MM:SS or DAYS-HH:MM:SS.
std::optional<double> as_clock_nanos(std::string_view text) {
  const size_t dash = text.find('-');
  const bool has_days = dash != std::string_view::npos;
  std::vector<std::string> fields = split(text.substr(has_days ? dash + 1 : 0), ':');
  if (fields.empty() || fields.size() > 3 || (has_days && fields.size() != 3)) return std::nullopt;
  std::ranges::reverse(fields);
  if (has_days) fields.emplace_back(text.substr(0, dash));
  constexpr std::array<double, 4> kSecondsIn = {1, 60, 3600, 86400};
  double seconds = 0;
  for (size_t place = 0; place < fields.size(); ++place) {
    const auto field = read_quantity(fields[place]);
    if (!field || !field->suffix.empty()) return std::nullopt;
    const double part = field->number * kSecondsIn.at(place);
    if (place + 1 < fields.size() && part >= kSecondsIn.at(place + 1)) return std::nullopt;
    seconds += part;
  }
  return seconds * 1e9;
}

// The text is the quantity as it was typed, since B is a byte and b a bit.
std::optional<double> as_bytes_per_s(Quantity quantity, std::string_view text) {
  std::string& unit = quantity.suffix;
  const std::string_view typed = text.substr(text.size() - unit.size());
  const bool per_second = remove_suffix(unit, "/s") || remove_suffix(unit, "/sec") ||
                          (unit.ends_with("bps") && remove_suffix(unit, "ps"));
  bool bits = remove_suffix(unit, "bit") || remove_suffix(unit, "bits");
  if (!bits) {
    // Without a B it is one of our sizes, and a bare number could mean anything.
    if (!per_second || !unit.ends_with('b'))
      return unit.empty() ? std::nullopt : as_bytes(quantity);
    // Who writes mib/s has left out the capitals, and does not mean mebibits.
    const bool uncapitalised = unit.ends_with("ib") && typed.starts_with(unit);
    bits = typed[unit.size() - 1] == 'b' && !uncapitalised;
    unit.pop_back();
  }
  const bool binary = unit.size() == 2 && remove_suffix(unit, "i");
  const auto amount = with_prefix(quantity, binary ? 1024 : 1000);
  return amount && bits ? *amount / 8 : amount;
}

[[noreturn]] void refuse_quantity(std::string_view text, std::string_view what,
                                  std::string_view forms) {
  throw bad_input(fmt::format("'{}' is not {}; write it like {}", text.substr(0, 60), what, forms));
}

std::string significant(double value) {
  if (value == 0) return "0";
  const double size = std::abs(value);
  if (size < 0.1) return fmt::format("{:.2g}", value);
  if (size >= 999.5) return fmt::format("{:.0f}", value);
  return fmt::format("{:.{}f}", value, size >= 9.995 ? 1 : 2);
}

std::string scaled(double value, double step, std::span<const std::string_view> units) {
  size_t unit = 0;
  // What would be rounded up to a whole step takes the next unit too.
  for (; std::abs(value) >= step - 0.5 && unit + 1 < units.size(); ++unit) value /= step;
  const bool whole = value == std::floor(value);
  return fmt::format("{}{}", whole ? fmt::format("{:.0f}", value) : significant(value),
                     units[unit]);
}

template <typename... Units>
std::string scaled_by(double value, double step, Units... units) {
  return scaled(value, step, std::array{std::string_view(units)...});
}

}  // namespace

uint64_t parse_size(std::string_view text) {
  const auto quantity = read_quantity(text);
  const auto bytes = quantity ? as_bytes(*quantity) : std::nullopt;
  if (!bytes || *bytes > kLargestQuantity || (*bytes < 1024 && *bytes != std::floor(*bytes))) {
    refuse_quantity(text, "a size", "4096, 64k, 100m or 1.5g");
  }
  return static_cast<uint64_t>(*bytes);
}

uint64_t parse_count(std::string_view text) {
  const std::string_view digits = trim(text);
  uint64_t count = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), count);
  if (error != std::errc() || end != digits.end()) refuse_quantity(text, "a whole number", "4");
  return count;
}

Nanos parse_duration(std::string_view text) {
  auto ns = as_clock_nanos(trim(text));
  if (!ns) ns = as_sum_of_nanos(trim(text));
  if (!ns || *ns > kLargestQuantity) {
    refuse_quantity(text, "a duration", "500ms, 10s, 1h30m or 00:10:00");
  }
  return Nanos(std::llround(*ns));
}

Rate parse_rate(std::string_view text) {
  Rate rate;
  if (const auto quantity = read_quantity(text)) {
    Quantity operations = *quantity;
    std::string& unit = operations.suffix;
    remove_suffix(unit, "/s");
    if (remove_suffix(unit, "iops") || remove_suffix(unit, "ops") || remove_suffix(unit, "op")) {
      rate.ops_per_s = with_prefix(operations, 1000).value_or(0);
    } else {
      rate.bytes_per_s = as_bytes_per_s(*quantity, trim(text)).value_or(0);
    }
  }
  const double given = rate.bytes_per_s + rate.ops_per_s;
  if (given < 1e-3 || given > kLargestQuantity) {
    refuse_quantity(text, "a rate", "50MiB/s, 100MB/s, 200mbit or 5000iops");
  }
  return rate;
}

double parse_percent(std::string_view text) {
  const auto quantity = read_quantity(text);
  if (!quantity || (!quantity->suffix.empty() && quantity->suffix != "%")) {
    refuse_quantity(text, "a percentage", "10 or 10%");
  }
  return quantity->number;
}

std::string format_bytes(double bytes) {
  return scaled_by(bytes, 1024, " B", " KiB", " MiB", " GiB", " TiB", " PiB", " EiB");
}

std::string format_bit_rate(double bytes_per_s) {
  return scaled_by(bytes_per_s * 8, 1000, " bit/s", " kbit/s", " Mbit/s", " Gbit/s", " Tbit/s");
}

std::string format_ns(double ns) { return scaled_by(ns, 1000, " ns", " µs", " ms", " s"); }

std::string format_count(double count) { return scaled_by(count, 1000, "", "k", "M", "G", "T"); }

std::string format_share(double share) {
  const bool small = share != 0 && std::abs(share) < 0.0995;
  return fmt::format("{:.{}f}%", share * 100, small ? 1 : 0);
}

std::string format_value(double value, std::string_view unit) {
  if (unit == "B/s") return format_bytes(value) + "/s";
  if (unit == "B") return format_bytes(value);
  if (unit == "ns") return format_ns(value);
  if (unit == "violations") return counted(static_cast<size_t>(value), "violation");
  if (unit == "FLOP/s") return scaled_by(value, 1000, " ", " k", " M", " G", " T", " P") + "FLOP/s";
  return fmt::format("{} {}", format_count(value), unit);
}

}  // namespace lockstep
