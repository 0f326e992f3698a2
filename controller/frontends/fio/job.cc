#include "controller/frontends/fio/job.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/text.h"
#include "controller/frontends/fio/option_table.h"
#include "controller/model/nearest.h"

namespace lockstep::fio {
namespace {

constexpr size_t kLongestList = 1 << 18;

// A message stays one short line, whatever was written.
std::string clipped(const std::string& text) {
  constexpr size_t kLongest = 100;
  return text.size() > kLongest ? text.substr(0, kLongest) + "..." : text;
}

}  // namespace

void JobSettings::apply(const Setting& setting) {
  const JobOption* option = find_job_option(setting.name);
  const std::string& name = option != nullptr ? option->name() : setting.name;
  // Each filename adds to those before it, the global ones too.
  const std::string earlier = name == "filename" && has(name) ? text(name) + ":" : "";
  Held& held = held_[name] = {.written = setting, .turn = ++turns_};
  held.value = read(name, [&](const std::string&) {
    if (earlier.size() > kLongestList) throw bad_input("too many files are named; name fewer");
    const std::string value = expand(setting.value.value_or(""));
    return value.empty() ? value : earlier + value;
  });
}

void JobSettings::check() const {
  std::map<size_t, std::string> in_order;
  for (const auto& [name, held] : held_) in_order[held.turn] = name;
  for (const auto& [turn, name] : in_order) check_one(name, held_.at(name));
}

void JobSettings::check_one(const std::string& name, const Held& held) const {
  using Type = JobOption::Type;
  const JobOption* option = find_job_option(name);
  if (option == nullptr) {
    const auto near = nearest(lower_case(clipped(name)), job_option_names());
    throw bad_input(fmt::format("{}: there is no option '{}'; {}", held.written.origin,
                                clipped(name),
                                near ? "did you mean " + *near + "?" : "see --cmdhelp"));
  }
  if (option->fate == JobOption::Fate::kRefused) {
    const std::string value = held.written.value ? held.value : "1";
    if (std::ranges::count(option->idle_values, value) > 0) return;
    throw bad_input(fmt::format("{}: {} is refused: {}", held.written.origin, held.written.name,
                                option->reason));
  }
  if (held.value.empty() && option->type != Type::kOptionalText) {
    const std::string written = held.written.value.value_or("");
    if (!written.empty()) throw mistake(name, "the variable is not set; set it");
    if (option->type != Type::kSwitch) throw mistake(name, "it needs a value");
  }
  if (option->type == Type::kSwitch) is_on(name);
  if (option->type == Type::kInteger) integer(name);
  if (option->type == Type::kTime) time(name);
}

bool JobSettings::overrides(const std::string& name, const std::string& other) const {
  return has(name) && (!has(other) || held_.at(name).turn > held_.at(other).turn);
}

std::string JobSettings::text(const std::string& name, const std::string& fallback) const {
  return has(name) ? held_.at(name).value : fallback;
}

bool JobSettings::is_on(const std::string& name, bool fallback) const {
  if (!has(name)) return fallback;
  const std::string value = text(name);
  // For these, fio takes any number, and jobs in use say thread=8.
  static const std::vector<std::string> kTakeAnyNumber = split_words(
      "thread time_based group_reporting norandommap refill_buffers zero_buffers stonewall "
      "new_group exitall");
  if (!value.empty() && std::ranges::count(kTakeAnyNumber, name) > 0) return integer(name) != 0;
  if (!value.empty() && value != "0" && value != "1") throw mistake(name, "it must be 0 or 1");
  return value != "0";
}

uint64_t JobSettings::integer(const std::string& name, uint64_t fallback) const {
  if (!has(name)) return fallback;
  const KiloBase base = kilo_base();
  return read(name, [&](const std::string& value) { return read_integer(value, base); });
}

uint64_t JobSettings::integer_within(const std::string& name, uint64_t least, uint64_t most,
                                     uint64_t fallback) const {
  const uint64_t value = integer(name, fallback);
  if (has(name) && (value < least || value > most)) {
    throw mistake(name, fmt::format("it must be from {} to {}", least, most));
  }
  return value;
}

Nanos JobSettings::time(const std::string& name, Nanos unit) const {
  return read(name, [&](const std::string& value) { return read_time(value, unit); }, "0");
}

std::string JobSettings::choice(const std::string& name, const std::string& fallback,
                                const std::map<std::string, std::string>& meanings) const {
  const auto found = meanings.find(text(name, fallback));
  if (found != meanings.end()) return found->second;
  std::vector<std::string> known;
  known.reserve(meanings.size());
  for (const auto& [word, meaning] : meanings) known.push_back(word);
  throw mistake(name, "Lockstep has no such choice; use one of " + join(known, ", "));
}

KiloBase JobSettings::kilo_base() const {
  const bool decimal = choice("kb_base", "1024", {{"1000", "1000"}, {"1024", "1024"}}) == "1000";
  return decimal ? KiloBase::kDecimal : KiloBase::kBinary;
}

Error JobSettings::mistake(const std::string& name, const std::string& why) const {
  if (!has(name)) return bad_input(name + ": " + why);
  const Setting& written = held_.at(name).written;
  return bad_input(fmt::format("{}: {}{}: {}", written.origin, clipped(written.name),
                               written.value ? "=" + clipped(*written.value) : "", why));
}

std::vector<std::pair<std::string, std::string>> JobSettings::listed(bool with_bare) const {
  std::vector<std::pair<std::string, std::string>> list;
  for (const auto& [name, held] : held_) {
    if (with_bare || held.written.value) list.emplace_back(name, held.value);
  }
  std::ranges::sort(list, {}, [&](const auto& entry) { return held_.at(entry.first).turn; });
  return list;
}

std::vector<double> percentiles_of(const Job& job) {
  const auto read_list = [](const std::string& list) {
    std::vector<double> percents;
    for (const std::string& piece : colon_list(list)) percents.push_back(read_real(piece));
    std::ranges::sort(percents);
    percents.erase(std::ranges::unique(percents).begin(), percents.end());
    if (percents.empty() || percents.size() > kMostPercentiles || percents.front() == 0 ||
        percents.back() > 100) {
      throw bad_input("give up to 20 percentiles, each above 0 and at most 100");
    }
    return percents;
  };
  return job.settings.read("percentile_list", read_list,
                           "1:5:10:20:30:40:50:60:70:80:90:95:99:99.5:99.9:99.95:99.99");
}

bool logs_maxima(const JobSettings& settings) {
  return !settings
              .choice("log_max_value", "0",
                      {{"0", ""}, {"avg", ""}, {"1", "max"}, {"max", "max"}, {"", "max"}})
              .empty();
}

bool awaits_steady_state(const JobSettings& settings) {
  return settings.has("steadystate") && settings.time("steadystate_duration") > 0ns;
}

std::string unified_reporting(const Job& job) {
  return job.settings.choice("unified_rw_reporting", "none",
                             {{"none", "none"},
                              {"0", "none"},
                              {"mixed", "mixed"},
                              {"1", "mixed"},
                              {"both", "both"},
                              {"2", "both"}});
}

}  // namespace lockstep::fio
