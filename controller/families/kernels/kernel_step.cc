#include "controller/families/kernels/kernel_step.h"

#include <fmt/format.h>

#include <algorithm>
#include <memory>

#include "controller/families/kernels/kernel_results.h"
#include "controller/model/common_options.h"
#include "controller/session/repeated.h"
#include "controller/session/session.h"

namespace lockstep {
namespace {

// What the hosts have, asked once for all of a command's steps.
class KernelFactsCache {
 public:
  explicit KernelFactsCache(const std::vector<KernelChoice>& choices) {
    for (const KernelChoice& choice : choices) {
      if (choice.test.kind == KernelTest::Kind::kLinpack) query_.set_lapack(true);
    }
    if (choices.empty()) return;
    for (const uint64_t cpu : choices.front().point.numbers("cpus")) query_.add_cpus(cpu);
  }

  std::vector<KernelHost> hosts(Session& session, size_t clients) {
    std::vector<size_t> unknown = session.live_hosts(clients);
    std::erase_if(unknown, [&](size_t host) { return facts_.contains(host); });
    if (!unknown.empty()) {
      for (const auto& [host, answer] : session.ask("inspecting CPUs", unknown, query_)) {
        facts_[host] = unpack<pb::KernelFacts>(answer);
      }
    }
    std::vector<KernelHost> hosts;
    for (const size_t host : session.live_hosts(clients)) {
      hosts.push_back(
          {host, session.hosts()[host].name, session.welcome(host).machine_id(), facts_.at(host)});
    }
    return hosts;
  }

 private:
  pb::InspectKernels query_;
  std::map<size_t, pb::KernelFacts> facts_;
};

// Why the host can't run the test; empty if it can.
std::string obstacle_to(const KernelChoice& choice, const pb::KernelFacts& facts) {
  if (choice.test.kind == KernelTest::Kind::kLinpack) return facts.lapack_problem();
  if (choice.variant == "cycle-counter" && !facts.has_cycle_counter()) {
    return "os.timer has no case cycle-counter on this architecture; use --case clock_gettime";
  }
  return {};
}

// What the user asked for by name must run on every host. A default leaves out those that can't.
std::vector<KernelHost> able_hosts(Session& session, const KernelChoice& choice,
                                   KernelFactsCache& cache) {
  std::vector<KernelHost> hosts = cache.hosts(session, choice.clients);
  const bool named = choice.point.given(choice.variant.empty() ? "tests" : "case");
  std::map<std::string, std::vector<std::string>> left_out;
  std::erase_if(hosts, [&](const KernelHost& host) {
    const std::string obstacle = obstacle_to(choice, host.facts);
    if (obstacle.empty()) return false;
    if (named) throw bad_input(obstacle).on_host(host.name);
    left_out[obstacle].push_back(host.name);
    return true;
  });
  for (const auto& [obstacle, names] : left_out) {
    session.note(fmt::format("left out on {}: {}", name_some(names), obstacle));
  }
  return hosts;
}

// Those that are known before any host is.
Params chosen_params(const KernelChoice& choice) {
  Params params;
  params.set("clients", uint64_t{choice.clients});
  if (!choice.variant.empty()) params.set("case", choice.variant);
  for (const char* option : {"threads", "size", "block", "order"}) {
    if (choice.given(option) > 0) params.set(option, choice.given(option));
  }
  if (choice.point.given("memory-node")) params.set("memory_node", choice.given("memory-node"));
  if (choice.point.given("cpus")) params.set("cpus", join(choice.point.values("cpus"), ","));
  for (const char* option : {"vector", "stores"}) {
    if (choice.point.given(option) && choice.takes("vector")) {
      params.set(option, lower_case(choice.point.text(option)));
    }
  }
  return params;
}

Group kernel_phase(const KernelChoice& choice, const std::vector<KernelHost>& hosts,
                   const KernelJobs& jobs) {
  using enum KernelTest::Kind;
  Group phase{
      .test = choice.test.full_name(), .params = chosen_params(choice), .unit = choice.test.unit};
  const pb::KernelJob& widest = *std::ranges::max_element(jobs, {}, &pb::KernelJob::threads);
  phase.params.set("threads", uint64_t{widest.threads()});
  if (widest.size() > 0) phase.params.set("size", widest.size());
  if (widest.block() > 0) phase.params.set("block", widest.block());
  if (widest.order() > 0) phase.params.set("order", uint64_t{widest.order()});
  for (size_t i = 0; i < hosts.size(); ++i) phase.jobs.push_back({hosts[i].host, pack(jobs[i])});
  // The curve's phase counts loads, whatever its results are in.
  if (choice.test.kind == kCurve) phase.unit = Unit::kNanoseconds;
  phase.stonewall = false;
  if (choice.test.kind != kCurve && choice.test.kind != kLinpack) {
    phase.duration = choice.test.is_rate() ? Nanos(1s) : Nanos(200ms);
    if (choice.point.given("duration")) phase.duration = choice.point.duration("duration");
  }
  return phase;
}

void run_kernel(Session& session, const KernelChoice& choice, const std::vector<KernelHost>& hosts,
                const KernelJobs& jobs) {
  const Group phase = kernel_phase(choice, hosts, jobs);
  if (choice.point.duration("warmup") > 0ns) {
    Group warmup = phase;
    warmup.leave_unmeasured("warm-up");
    if (phase.duration > 0ns) warmup.duration = choice.point.duration("warmup");
    session.run(warmup);
  }
  publish_repeated(session, choice.point, [&](const Emit& emit) {
    const GroupRecord record = session.run(phase);
    for (pb::Measurement& result : kernel_results({choice, hosts, jobs, phase, record})) {
      emit(std::move(result));
    }
  });
}

}  // namespace

Plan make_kernel_steps(const std::vector<KernelChoice>& choices) {
  const auto cache = std::make_shared<KernelFactsCache>(choices);
  Plan plan;
  for (const KernelChoice& choice : choices) {
    Step& step = plan.emplace_back();
    step.tests = {{choice.test.full_name(), choice.test.unit, choice.test.is_rate()}};
    step.params = chosen_params(choice);
    step.preflight = [choice, cache](Session& session) {
      const std::vector<KernelHost> hosts = able_hosts(session, choice, *cache);
      if (!hosts.empty()) lay_out_kernel(choice, hosts);
    };
    step.run = [choice, cache](Session& session) {
      const std::vector<KernelHost> hosts = able_hosts(session, choice, *cache);
      if (hosts.empty()) return;
      for (const KernelJobs& jobs : lay_out_kernel(choice, hosts)) {
        run_kernel(session, choice, hosts, jobs);
      }
    };
  }
  return plan;
}

}  // namespace lockstep
