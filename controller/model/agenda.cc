#include "controller/model/agenda.h"

#include <algorithm>
#include <numeric>

namespace lockstep {

Agenda agenda_of(Plan steps, size_t hosts) {
  Part part{.hosts = std::vector<size_t>(hosts), .steps = std::move(steps)};
  std::iota(part.hosts.begin(), part.hosts.end(), 0);
  return {{.parts = {std::move(part)}}};
}

void stamp_params(Params& params, const Part& part, Concurrency concurrency) {
  if (!part.name.empty()) params.set("name", part.name);
  for (const auto& [name, where] : part.place) params.set(name, where);
  if (concurrency == Concurrency::kUnstated) return;
  params.set("company", std::string(concurrency == Concurrency::kAlone ? "alone" : "together"));
}

size_t count_phases(const Plan& steps) {
  size_t phases = 0;
  for (const Step& step : steps) phases += step.tests.size() * step.repeats;
  return phases;
}

Plan outline_of(const Agenda& agenda) {
  Plan outline;
  for (const Batch& batch : agenda) {
    if (batch.parts.size() == 1) {
      for (const Step& step : batch.parts[0].steps)
        outline.push_back({.tests = step.tests, .repeats = step.repeats});
      continue;
    }
    size_t phases = 0;
    for (const Part& part : batch.parts) phases = std::max(phases, count_phases(part.steps));
    outline.push_back({.tests = std::vector<PlannedTest>(phases)});
  }
  return outline;
}

}  // namespace lockstep
