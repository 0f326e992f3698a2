#include "controller/model/option_rules.h"
#include <fmt/format.h>
#include "common/error.h"
#include "common/text.h"

namespace lockstep {

std::string flags_in_words(std::vector<std::string> conditions) {
  for (std::string& condition : conditions) std::ranges::replace(condition, '=', ' ');
  return "--" + join(conditions, ", or --");
}

void refuse_conflicts(const Settings& settings) {
  for (const Option& option : settings.options()) {
    if (!settings.is_on(option.name)) continue;
    const std::vector<std::string> wanted = split_words(option.prerequisites);
    if (!wanted.empty() && settings.text(option.name) != option.fallback &&
        std::ranges::none_of(wanted, [&](const auto& one) { return settings.meets(one); })) {
      throw bad_input(fmt::format("--{0} needs {1}; add that, or drop --{0}", option.name,
                                  flags_in_words(wanted)));
    }
    for (const auto& [others, reason] : option.excludes) {
      for (const std::string& other : split_words(others)) {
        if (!settings.meets(other)) continue;
        const std::string name = other.substr(0, other.find('='));
        throw bad_input(fmt::format("--{} cannot work with --{}{}: {}; drop one", option.name, name,
                                    name == other ? "" : " " + join(settings.values(name), ","),
                                    reason));
      }
    }
  }
}

Params params_of(const Settings& point) {
  using enum Option::Param;
  using Kind = Option::Kind;
  Params params;
  for (const Option& option : point.options()) {
    const std::string& name = option.name;
    if (option.param == kNever || (option.param != kAlways && !point.given(name))) continue;
    if (option.param == kUnlessDefault &&
        (!point.is_on(name) || point.text(name) == option.fallback))
      continue;
    const std::string key = with_underscores(name);
    if (option.kind == Kind::kFlag) {
      params.set_flag(key, point.flag(name));
    } else if (option.kind == Kind::kDuration) {
      params.set(key + "_s", to_seconds(point.duration(name)));
    } else if (option.kind == Kind::kCount || option.kind == Kind::kSize) {
      params.set(key, point.number(name));
    } else {
      params.set(key, join(point.values(name), ","));
    }
  }
  return params;
}

}  // namespace lockstep
