#pragma once

#include <map>
#include <string>
#include "common/error.h"

namespace lockstep {

// Where the parts of a PlanSpec came from, so that a mistake in one can be placed. A part is known
// by a path: "hosts", "test/0", "test/0/on", "check/1", "check/1/test", "check/1/where/block". The
// empty path is the whole.
class Origins {
 public:
  // `prefix` goes before any message about the part: "plan.toml, line 3: ".
  void set(const std::string& part, std::string prefix) { prefixes_[part] = std::move(prefix); }

  // Runs `action`, and places any error that it throws: at the part, or else at the nearest that
  // holds it.
  template <typename Action>
  auto at(const std::string& part, const Action& action) const {
    try {
      return action();
    } catch (const Error& error) {
      throw placed(part, error);
    }
  }
  Error placed(std::string part, const Error& error) const {
    while (!part.empty() && !prefixes_.contains(part)) {
      const size_t slash = part.rfind('/');
      part.resize(slash == std::string::npos ? 0 : slash);
    }
    const auto found = prefixes_.find(part);
    if (found == prefixes_.end()) return error;
    return Error(error.status(), found->second + error.what()).on_host(error.host());
  }

 private:
  std::map<std::string, std::string> prefixes_;
};

}  // namespace lockstep
