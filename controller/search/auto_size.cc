#include <algorithm>
#include <cmath>
#include "controller/search/search.h"

namespace lockstep {
namespace {

// Finds a size that fits, and at which the tests take 5 to 15 s.
void find_auto_size(const Trial& asked, const Trials& trials, Figures& results) {
  Trial sized = asked;
  sized.working_set = 1;
  const SetFacts facts = trials.inspect(sized);
  const auto most = static_cast<double>(facts.most_bytes);
  // About a hundred operations, so that the first trial is short whatever the block.
  double size = std::min(most, std::min(16.0 * kMiB, 128 * facts.operation_bytes) *
                                   static_cast<double>(facts.workers));
  for (bool found = false; !found;) {
    sized.working_set = static_cast<uint64_t>(size);
    double slowest_s = 1e-6;
    double fastest_s = 1e9;
    for (const std::string& test : asked.tests) {
      // It chooses sizes of its own.
      if (test == "cachesize") continue;
      const pb::Measurement figure = run_for_headline(trials, sized.probe(test, "finding a size"));
      slowest_s = std::max(slowest_s, figure.window_s());
      fastest_s = std::min(fastest_s, figure.window_s());
      size = std::max(size, figure.working_set());
    }
    found = slowest_s >= 1.5 || size * 2 > most;
    // The last step centres the tests on 9 s, as far as the slowest allows.
    size *= found ? std::min(9 / std::sqrt(slowest_s * fastest_s), 12 / slowest_s)
                  : std::clamp(2.5 / slowest_s, 2.0, 16.0);
    if (found && size > most) trials.note("--size auto was limited by the free space.");
    size = std::min(size, most);
  }
  sized.working_set = std::max<uint64_t>(static_cast<uint64_t>(size), 1);
  results = trials.run(sized);
}

}  // namespace

Search auto_size_search() {
  return {.scope = Search::Scope::kAllTests,
          .applies =
              [](const Trial& asked) {
                return asked.settings.meets("size=auto") &&
                       asked.tests != std::vector<std::string>{"cachesize"};
              },
          .steer = find_auto_size,
          .foresee = foresee_any_size};
}

}  // namespace lockstep
