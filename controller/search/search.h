#pragma once

#include <array>
#include <functional>
#include <map>
#include "controller/model/plan.h"
#include "controller/search/trial.h"

namespace lockstep {

// All that a search can do. It has no other way to the world, so a test can give it a model.
struct Trials {
  // A probe runs as it is. A trial that is measured goes on through the searches further down the
  // table, and that is how they nest.
  std::function<Figures(const Trial&)> run;
  // Throws bad_input for one that cannot run.
  std::function<SetFacts(const Trial&)> inspect;
  std::function<void(const std::string&)> note;
  // Of the run so far, for its hosts.
  std::function<const pb::Result&()> result;
  // Makes a ballast for the trial's target. Nothing where that has no cache to outgrow.
  std::function<std::optional<OutgrownCache>(const Trial&)> outgrow;
  // The bytes a second that TCP carries from the first client to an observer, or back. Nothing
  // where there is none, or they cannot connect.
  std::function<std::optional<double>(bool to_server)> bare_network;
};

// Chooses each trial by the figures of those before it.
struct Search {
  // Whether it runs the tests together, as one point of a sweep does, or is asked about each.
  enum class Scope : uint8_t { kAllTests, kOneTest };

  Scope scope;
  // Every storage family has them.
  Options options;
  bool (*applies)(const Trial& asked);
  // `results` gets every figure of the measured trials that stand, in order, with what the search
  // has to say of them. A search of all tests may add figures of its own at the end.
  void (*steer)(const Trial& asked, const Trials& trials, Figures& results);
  // Before the run. It may refuse, correct the dry run, and lower the working set that is checked.
  void (*foresee)(Trial& checked, const Trials& trials, Step& step) = nullptr;
};

// From the outermost in. Each NAME has a NAME_search in a file of this folder.
// clang-format off
#define LOCKSTEP_SEARCHES(SEARCH) \
  SEARCH(beyond_cache) \
  SEARCH(outgrow) \
  SEARCH(why) \
  SEARCH(saturate) \
  SEARCH(auto_size) \
  SEARCH(cache_size) \
  SEARCH(accelerators) \
  SEARCH(copies) \
  SEARCH(latency_limit)
// clang-format on

#define LOCKSTEP_DECLARE_SEARCH(name) Search name##_search();
LOCKSTEP_SEARCHES(LOCKSTEP_DECLARE_SEARCH)
#undef LOCKSTEP_DECLARE_SEARCH

const std::vector<Search>& searches();

// Those of outgrow_search(), which `lockstep run` and `lockstep profile` take too.
Options outgrowing_options();
// Those of copies_search(), which only a replay has.
Options copies_options();

// 1 for a family that has no --depth.
uint64_t depth_of(const Settings& settings);
// The one of a test's figures that stands for all of its work.
pb::Measurement& headline_of(Figures& figures);
pb::Measurement run_for_headline(const Trials& trials, const Trial& trial);
// `names` are those of x, its unit, y and its unit.
pb::Curve make_curve(const std::array<std::string, 4>& names,
                     const std::map<double, double>& points);
// The `foresee` of a search that chooses the working set.
void foresee_any_size(Trial& checked, const Trials& trials, Step& step);

}  // namespace lockstep
