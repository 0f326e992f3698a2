#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "common/clock.h"
#include "common/units.h"

namespace lockstep {

// One option, defined once for flags, plan files and help.
struct Option {
  enum class Kind : uint8_t {
    kFlag,
    kSize,
    kCount,
    kDuration,
    kRate,
    kPercent,
    kChoice,
    // Several of the choices, with commas between.
    kChoices,
    kText,
    // A comma-separated list of counts and inclusive ranges, such as 0-3,8.
    kNumbers,
  };

  // Without the dashes.
  std::string name;
  Kind kind = Kind::kText;
  // Its heading in --help.
  std::string group;
  std::string help;
  // The default, as a user would write it. Empty for none.
  std::string fallback;
  // For kChoice and kChoices. A numeric option takes these words too, such as "auto".
  std::vector<std::string> choices;
  // For sizes, counts and percentages; for durations, in nanoseconds.
  uint64_t least = 1;
  uint64_t most = std::numeric_limits<int64_t>::max();
  // A list, or a doubling range of sizes, counts or rates, makes a sweep.
  bool sweeps = false;
  // A size may also be a weighted mix, which is read with text() and parse_size_mix.
  bool mixes = false;
  // What --help shows for a kText value: "FILE".
  std::string placeholder;
  // What must be chosen for it to have any effect: "tests=mixed,randwrite", or "verify" for an
  // option that is given. One of them is enough. The user is told of an option that has none.
  std::vector<std::string> needs;
};
using Options = std::vector<Option>;

Options operator+(Options first, const Options& second);

// The options that a user gave, checked, with the defaults behind them.
class Settings {
 public:
  // The table must outlive this.
  explicit Settings(const Options& options) : options_(&options) {}

  // Throws bad_input, naming the option, for a wrong value. A flag's value is "true" or "false".
  void set(const std::string& name, std::string_view value);
  // The words that are no option: TARGETs, files.
  std::vector<std::string> arguments;
  // The whole command line, where these came from one.
  std::vector<std::string> command_line;

  bool defines(std::string_view name) const;
  bool given(const std::string& name) const { return given_.contains(name); }
  // A given value, as it was written.
  const std::string& typed(const std::string& name) const { return typed_.at(name); }
  const Options& options() const { return *options_; }
  // Given, or with a default.
  bool has(const std::string& name) const { return !values(name).empty(); }

  // Each reads the first value. Without one they give false, 0 or "".
  bool flag(const std::string& name) const { return text(name) == "true"; }
  std::string text(const std::string& name) const;
  // A size or a count.
  uint64_t number(const std::string& name) const;
  double percent(const std::string& name) const;
  Nanos duration(const std::string& name) const;
  Rate rate(const std::string& name) const;
  // Every value of a list or a sweep, with ranges spelt out and numbers in decimal.
  std::vector<std::string> values(const std::string& name) const;
  std::vector<uint64_t> numbers(const std::string& name) const;

  // Every combination of the swept values, each as Settings with one value an option. The option
  // that is defined last varies fastest.
  std::vector<Settings> sweep() const;

 private:
  const Option& option(const std::string& name) const;

  const Options* options_;
  std::map<std::string, std::vector<std::string>> given_;
  std::map<std::string, std::string> typed_;
};

}  // namespace lockstep
