#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/error.h"
#include "controller/frontends/fio/job_file.h"
#include "controller/frontends/fio/numbers.h"

namespace lockstep::fio {

// The settings that hold for one section: its own over the global ones. Options go by the first
// of their names, and every error says where the setting was written.
class JobSettings {
 public:
  void apply(const Setting& setting);
  // Refuses what is unknown, refused by the table, or not of its type.
  void check() const;

  bool has(const std::string& name) const { return held_.contains(name); }
  // Of two options that say the same thing: whether the first is given, and has the last word.
  bool overrides(const std::string& name, const std::string& other) const;

  std::string text(const std::string& name, const std::string& fallback = {}) const;
  bool is_on(const std::string& name, bool fallback = false) const;
  uint64_t integer(const std::string& name, uint64_t fallback = 0) const;
  uint64_t integer_within(const std::string& name, uint64_t least, uint64_t most,
                          uint64_t fallback) const;
  // 0 where it is not given.
  Nanos time(const std::string& name, Nanos unit = 1s) const;
  // What `meanings` gives for its value. `fallback` is one of its keys.
  std::string choice(const std::string& name, const std::string& fallback,
                     const std::map<std::string, std::string>& meanings) const;
  KiloBase kilo_base() const;

  // Calls reader(value), and blames the setting for what that throws.
  template <typename Reader>
  auto read(const std::string& name, Reader reader, const std::string& fallback = {}) const {
    try {
      return reader(text(name, fallback));
    } catch (const Error& error) {
      throw mistake(name, error.what());
    }
  }
  // "job.fio:3: bs=0: WHY".
  Error mistake(const std::string& name, const std::string& why) const;

  // In the order written. fio's JSON leaves out those that are bare: with no value.
  std::vector<std::pair<std::string, std::string>> listed(bool with_bare) const;

 private:
  struct Held {
    Setting written;
    std::string value;
    size_t turn = 0;
  };
  void check_one(const std::string& name, const Held& held) const;

  std::map<std::string, Held> held_;
  size_t turns_ = 0;
};

// A section that is to run, with all of its clones.
struct Job {
  std::string section;
  std::string origin;
  JobSettings settings;
  // Those that the section itself gave.
  JobSettings own;
  // From --client. Empty where every host runs it.
  std::vector<std::string> clients;

  // Jobs of one phase run together, and those of one group may be reported as one.
  size_t phase = 0;
  size_t group = 0;
  // The number of its first clone among all, from 1. Logs are named by it.
  size_t first_clone = 1;
  // Its test's name in the plan, which no other job has.
  std::string test_name;

  // What the output calls it. Its files are named after its section.
  std::string name() const { return own.text("name", section); }
  uint64_t clones() const { return settings.integer("numjobs", 1); }
};

inline constexpr size_t kMostPercentiles = 20;
// The percentiles that it asks for, rising.
std::vector<double> percentiles_of(const Job& job);
// Whether a log has the largest value of each step, in place of the mean.
bool logs_maxima(const JobSettings& settings);
bool awaits_steady_state(const JobSettings& settings);
// "none", "mixed" or "both".
std::string unified_reporting(const Job& job);

}  // namespace lockstep::fio
