#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>
#include "controller/model/plan.h"

namespace lockstep {

// One test of a plan, expanded for its hosts.
struct Part {
  // Empty where the plan gives none.
  std::string name;
  // Places in the fleet: its clients, then the observers. Its steps count hosts within this list.
  std::vector<size_t> hosts;
  Plan steps;
  // When it ends before the others of its batch, it does not go again as their background load.
  bool once = false;
  // Its place among the plan's tests, and that of the first of the tests that it runs with.
  size_t number = 0;
  size_t turn = 0;
  // With an observer: a step that measures the bare network between two hosts, from the first of
  // them or to it.
  std::function<Step(bool from_first)> bare_network;
  // Its target and its `on`, where only those tell it from another test of the plan.
  std::map<std::string, std::string> place;
};

enum class Concurrency : uint8_t { kUnstated, kAlone, kTogether };

// Parts that run at the same time. One part is the common case.
struct Batch {
  std::vector<Part> parts;
  Concurrency concurrency = Concurrency::kUnstated;
};

// All that a run does, in order.
using Agenda = std::vector<Batch>;

// One part, on every host.
Agenda agenda_of(Plan steps, size_t hosts);
// Puts in a figure's params what sets its part apart: `name`, `company` and its place.
void stamp_params(Params& params, const Part& part, Concurrency concurrency);
size_t count_phases(const Plan& steps);
// The steps as progress counts them: parts that run together are one step.
Plan outline_of(const Agenda& agenda);

}  // namespace lockstep
