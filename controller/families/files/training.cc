#include <fmt/format.h>

#include "common/limits.h"
#include "controller/analysis/findings.h"
#include "controller/families/files/accelerator_search.h"
#include "controller/families/files/files_bench.h"

namespace lockstep {
namespace {

constexpr Nanos kUsualTrainingTime = 20s;
// With fewer, where the clock stops within a step matters too much.
constexpr double kFewestTrainingSteps = 10;

// What one accelerator that never waits would read.
double files_per_s_of_one(const Settings& settings) {
  return static_cast<double>(settings.number("batch")) /
         static_cast<double>(settings.number("samples-per-file")) /
         to_seconds(settings.duration("compute"));
}

}  // namespace

// Every reader needs a thread, and a file that no other is reading.
uint64_t FilesBench::most_accelerators() {
  const TreePhase phase = plan_phase(pb::TreeJob::TRAIN, {});
  uint64_t each = UINT64_MAX;
  for (const auto& [host, job] : phase.jobs) {
    each = std::min(
        each, std::min(kMaxThreads, files_of(job, setup_, host)) / setup_.clients[host].threads);
  }
  return std::max<uint64_t>(each, 1) * phase.jobs.size();
}

pb::Measurement FilesBench::train_with(uint64_t accelerators, const LoadTrial& load) {
  const Settings& settings = setup_.settings;
  make_ready_for(pb::TreeJob::TRAIN, false);
  TreePhase phase = plan_phase(pb::TreeJob::TRAIN, load);
  uint64_t left = accelerators;
  size_t hosts_left = phase.jobs.size();
  for (auto& [host, job] : phase.jobs) {
    const uint64_t own = (left + hosts_left - 1) / hosts_left;
    const uint64_t readers = setup_.clients[host].threads;
    left -= own;
    --hosts_left;
    job.set_workers(own * readers);
    pb::TreeJob::Training& training = *job.mutable_training();
    training.set_samples_per_step(own * settings.number("batch"));
    training.set_step_ns(settings.duration("compute").count());
    training.set_samples_per_file(settings.number("samples-per-file"));
    training.set_steps_ahead((readers * settings.number("prefetch")) + 1);
  }
  std::erase_if(phase.jobs, [](const auto& host) { return host.second.workers() == 0; });
  phase.offered_ops_per_s = files_per_s_of_one(settings) * static_cast<double>(accelerators);
  phase.offered_bytes_per_s = phase.offered_ops_per_s * setup_.mean_bytes;
  perform(phase);

  // In real training, all wait for the slowest.
  double utilisation = 1;
  auto steps = static_cast<double>(UINT64_MAX);
  for (const HostRecord& host : phase.record.hosts) {
    if (!phase.jobs.contains(host.host)) continue;
    const auto detail = unpack<pb::TreeDetail>(host.record.detail());
    utilisation = std::min(utilisation, detail.utilisation());
    steps = std::min(steps, static_cast<double>(detail.steps()));
  }
  const GroupRecord record = phase.record;
  pb::Measurement figure = figures_of(std::move(phase))[0];
  if (!figure.has_value()) return figure;
  const double wanted = settings.percent("utilisation") / 100;
  auto& evidence = *figure.mutable_evidence();
  evidence["accelerators"] = static_cast<double>(accelerators);
  evidence["accelerators_fed"] = utilisation >= wanted ? static_cast<double>(accelerators) : 0;
  evidence["utilisation_share"] = utilisation;
  evidence["wanted_utilisation_share"] = wanted;
  evidence["samples_per_s"] = utilisation *
                              static_cast<double>(accelerators * settings.number("batch")) /
                              to_seconds(settings.duration("compute"));
  figure.add_notes(fmt::format("{} would be {} busy", counted(accelerators, "accelerator"),
                               format_share(utilisation)));
  if (utilisation < wanted) find_cpu_bound(figure, record);
  if (steps < kFewestTrainingSteps && !has_finding(figure, "short-run")) {
    add_finding(figure, "short-run",
                fmt::format("the figure covers only {:.0f} steps; raise --duration", steps));
  }
  return figure;
}

pb::Measurement FilesBench::train() {
  const Settings& settings = setup_.settings;
  const Nanos longer =
      settings.has("duration") ? settings.duration("duration") : kUsualTrainingTime;
  const Nanos shorter = std::min(longer, std::max<Nanos>(longer / 4, 500ms));
  if (const uint64_t count = setup_.accelerators(); count > 0) {
    if (settings.duration("warmup") > 0ns) {
      train_with(count, {.duration = settings.duration("warmup"), .purpose = "warming up"});
    }
    return train_with(count, {.duration = longer});
  }
  const double wanted = settings.percent("utilisation") / 100;
  pb::Measurement last =
      run_load(pb::TreeJob::READ, {.duration = std::max(shorter / 2, settings.duration("warmup")),
                                   .purpose = "finding the ceiling",
                                   .is_trial = true})[0];
  const double guess = last.value() / setup_.mean_bytes / files_per_s_of_one(settings) / wanted;
  const uint64_t most = most_accelerators();
  bool limited_by_cpus = false;
  const auto trial = [&](uint64_t count, bool confirms) -> std::optional<double> {
    last = train_with(count, {.duration = confirms ? longer : shorter,
                              .purpose = confirms ? "" : "trying " + counted(count, "accelerator"),
                              .is_trial = !confirms});
    if (!last.has_value()) return std::nullopt;
    const double utilisation = last.evidence().at("utilisation_share");
    if (utilisation < wanted) limited_by_cpus = has_finding(last, "cpu-bound");
    return utilisation;
  };
  const AcceleratorsFed answer =
      find_most_fed(static_cast<uint64_t>(std::min(guess, 1e9)), most, wanted, trial);
  if (answer.by_rate) (*last.mutable_evidence())["accelerators_by_rate"] = *answer.by_rate;
  if (answer.fed == most) {
    last.add_notes("no more accelerators could have readers of their own; add --files or hosts");
  } else if (limited_by_cpus && !has_finding(last, "cpu-bound")) {
    add_finding(last, "cpu-bound",
                "with more accelerators the readers had no CPU to spare, so the count may be the "
                "clients' limit; use more hosts");
  }
  return last;
}

}  // namespace lockstep
