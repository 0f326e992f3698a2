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

  // Whether it tells figures apart, and so is among their params.
  enum class Param : uint8_t { kNever, kIfGiven, kUnlessDefault, kAlways };
  // What its value can lead to. A service refuses a text option that has not said.
  enum class Reach : uint8_t {
    kUnstated,
    kNothing,
    // Something on the hosts, within what their agents allow.
    kHosts,
    // What an agent must be granted by name.
    kGrant,
    // A file that the controller reads.
    kInputFile,
  };
  struct Exclusion {
    // With spaces between them, each written as in `needs`.
    std::string options;
    std::string reason;
  };

  // Without the dashes.
  std::string name;
  Kind kind = Kind::kText;
  // Its heading in --help.
  std::string group = "Work";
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
  // It may be given several times, and its values are then joined with commas.
  bool repeats = false;
  // What --help shows for a kText value: "FILE".
  std::string placeholder;
  // What must be chosen for it to have any effect: "tests=mixed,randwrite", or "verify" for an
  // option that is given. One of them is enough. The user is told of an option that has none.
  std::vector<std::string> needs;
  std::vector<Exclusion> excludes;
  // The same as `needs`, with spaces between them, for an option that is refused without one.
  std::string prerequisites;
  Param param = Param::kNever;
  // Whoever gives it has chosen a load, so the target's usual one does not apply. So has whoever
  // gives one that is a param.
  bool sets_load = false;
  // Whoever gives it has said how much data there is, or that a cache may hold it.
  bool fixes_size = false;
  Reach reach = Reach::kUnstated;
  // Not empty for one that a family shares with others and cannot honour: why. Help leaves it out.
  std::string refusal;

  // A row of a table begins with one of these, and goes on with those below.
  static Option flag(std::string name, std::string help);
  static Option size(std::string name, std::string help, uint64_t most, uint64_t least = 1);
  static Option count(std::string name, std::string help, uint64_t most = INT64_MAX,
                      uint64_t least = 1);
  static Option numbers(std::string name, std::string help, uint64_t most);
  static Option duration(std::string name, std::string help, Nanos least = 0ns,
                         Nanos most = 30 * 24h);
  static Option percent(std::string name, std::string help, uint64_t least = 0,
                        uint64_t most = 100);
  static Option choice(std::string name, std::string help, std::vector<std::string> choices);
  static Option text(std::string name, std::string placeholder, std::string help,
                     Reach reach = Reach::kUnstated);
  // Text that leads nowhere, such as a rule or a mix.
  static Option words(std::string name, std::string placeholder, std::string help) {
    return text(std::move(name), std::move(placeholder), std::move(help), Reach::kNothing);
  }

  Option by_default(std::string value) && { return changed(fallback, std::move(value)); }
  Option or_word(std::string word) && { return changed(choices, {std::move(word)}); }
  Option or_mix() && { return changed(mixes, true); }
  Option swept() && { return changed(sweeps, true); }
  Option repeated() && { return changed(repeats, true); }
  Option setting_load() && { return changed(sets_load, true); }
  Option fixing_size() && { return changed(fixes_size, true); }
  Option in(std::string heading) && { return changed(group, std::move(heading)); }
  Option only_for(std::string need) && { return changed(needs, {std::move(need)}); }
  Option only_with(std::string options) && { return changed(prerequisites, std::move(options)); }
  Option as_param(Param when = Param::kIfGiven) && { return changed(param, when); }
  Option reaching(Reach what) && { return changed(reach, what); }
  Option not_with(std::string options, std::string reason) && {
    excludes.push_back({std::move(options), std::move(reason)});
    return std::move(*this);
  }

 private:
  template <typename Field>
  Option changed(Field& field, Field value) {
    field = std::move(value);
    return std::move(*this);
  }
};
using Options = std::vector<Option>;

// Gives them all that heading in --help.
Options grouped(const std::string& group, Options options);

Options operator+(Options first, const Options& second);

// The options that a user gave, checked, with the defaults behind them.
class Settings {
 public:
  // The table must outlive this.
  explicit Settings(const Options& options) : options_(&options) {}

  // Throws bad_input, naming the option, for a wrong value. A flag's value is "true" or "false".
  void set(const std::string& name, std::string_view value);
  // For a flag on a command line: it replaces an earlier one, unless the option repeats.
  void add(const std::string& name, const std::string& value);
  // The words that are no option: TARGETs, files.
  std::vector<std::string> arguments;
  // The whole command line, where these came from one.
  std::vector<std::string> command_line;

  bool defines(std::string_view name) const;
  bool given(const std::string& name) const { return given_.contains(name); }
  // Given, and not as "false". It need not be defined.
  bool is_on(const std::string& name) const { return given(name) && text(name) != "false"; }
  // Whether a condition in the form of Option::needs holds.
  bool meets(const std::string& condition) const;
  bool operator==(const Settings& other) const { return given_ == other.given_; }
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
