#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep::fio {

// One of fio's job options, and what becomes of it.
struct JobOption {
  enum class Fate : uint8_t {
    kHonoured,
    // It cannot change a figure.
    kAccepted,
    kRefused,
  };
  enum class Type : uint8_t {
    // 0 or 1, or alone for 1.
    kSwitch,
    kInteger,
    kTime,
    // Its reader checks it.
    kText,
    // Text that may be left out.
    kOptionalText,
  };

  // As fio's JSON spells it, and then its aliases.
  std::vector<std::string> names;
  Fate fate = Fate::kHonoured;
  Type type = Type::kText;
  // Why it is accepted or refused.
  std::string reason;
  // The values of a refused option that ask for nothing, and so pass.
  std::vector<std::string> idle_values;

  const std::string& name() const { return names.front(); }
};

// By its name or an alias. Null for none.
const JobOption* find_job_option(std::string_view name);
std::vector<std::string> job_option_names();

// fio's names for the engines that we have, with Lockstep's.
const std::map<std::string, std::string>& engines();
std::string describe_engines();

// The table as text: all of it for "all", and otherwise one option's line.
std::string describe_job_options(const std::string& name);

}  // namespace lockstep::fio
