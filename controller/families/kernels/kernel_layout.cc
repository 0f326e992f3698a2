#include "controller/families/kernels/kernel_layout.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "common/error.h"
#include "common/limits.h"
#include "common/text.h"

namespace lockstep {
namespace {

using KernelKind = KernelTest::Kind;

// For a host that doesn't say.
constexpr uint64_t kAssumedCacheBytes = 32 * kMiB;

// The places in `hosts` of the agents that agree on the key.
template <typename Key>
std::vector<std::vector<size_t>> group_hosts(const std::vector<KernelHost>& hosts, Key key) {
  std::map<std::string, std::vector<size_t>> by_key;
  for (size_t i = 0; i < hosts.size(); ++i) {
    by_key[hosts[i].machine_id + key(hosts[i].facts)].push_back(i);
  }
  std::vector<std::vector<size_t>> groups;
  groups.reserve(by_key.size());
  for (auto& [name, group] : by_key) groups.push_back(std::move(group));
  return groups;
}

std::vector<std::vector<size_t>> sharing_cpus(const std::vector<KernelHost>& hosts) {
  return group_hosts(hosts, [](const pb::KernelFacts& facts) {
    return fmt::format("{}", fmt::join(facts.cpus(), ","));
  });
}

std::vector<std::vector<size_t>> sharing_memory(const std::vector<KernelHost>& hosts) {
  return group_hosts(hosts, [](const pb::KernelFacts& facts) { return facts.memory_scope(); });
}

uint64_t threads_for(const KernelChoice& choice, const pb::KernelFacts& facts, size_t agents) {
  if (choice.given("threads") > 0) return choice.given("threads");
  if (!choice.test.is_rate()) return 1;
  double cores =
      choice.point.given("cpus") ? facts.cpus_size() : static_cast<double>(facts.cores());
  if (facts.cpu_quota() > 0) cores = std::min(cores, facts.cpu_quota());
  return std::clamp<uint64_t>(static_cast<uint64_t>(cores) / agents, 1, kMaxThreads);
}

void place_threads(const KernelChoice& choice, const std::vector<KernelHost>& hosts,
                   KernelJobs& jobs) {
  for (const std::vector<size_t>& group : sharing_cpus(hosts)) {
    size_t all_threads = 0;
    for (const size_t i : group) {
      jobs[i].set_threads(threads_for(choice, hosts[i].facts, group.size()));
      all_threads += jobs[i].threads();
    }
    // With more threads than CPUs, only the scheduler can share them out fairly.
    const auto& cpus = hosts[group.front()].facts.cpus();
    const size_t count = cpus.size();
    if (count == 0 || (all_threads > count && !choice.point.given("cpus"))) continue;
    size_t turn = 0;
    for (const size_t i : group) {
      for (size_t thread = 0; thread < jobs[i].threads(); ++thread) {
        jobs[i].add_cpus(cpus[static_cast<int>(turn++ % count)]);
      }
    }
  }
}

uint64_t threads_of(const std::vector<size_t>& group, const KernelJobs& jobs) {
  uint64_t threads = 0;
  for (const size_t i : group) threads += jobs[i].threads();
  return threads;
}

// The most that a default may give each thread: together, half of the available memory.
uint64_t room_for_default(const std::vector<KernelHost>& hosts, const KernelJobs& jobs) {
  uint64_t room = kMaxFileBytes;
  for (const std::vector<size_t>& group : sharing_memory(hosts)) {
    room = std::min(room,
                    hosts[group[0]].facts.available_memory_bytes() / 2 / threads_of(group, jobs));
  }
  return std::max(room / kMiB * kMiB, 64 * kKiB);
}

uint64_t wanted_size(const KernelChoice& choice, const std::vector<KernelHost>& hosts,
                     const KernelJobs& jobs) {
  if (choice.test.kind == KernelKind::kFaults) return 16 * kMiB;
  uint64_t size = 2 * jobs[0].block();
  for (const std::vector<size_t>& group : sharing_cpus(hosts)) {
    const pb::KernelFacts& facts = hosts[group[0]].facts;
    if (choice.test.is_rate()) {
      // STREAM's rule: each of three arrays is four times all the last-level caches.
      const uint64_t caches = std::max(facts.last_cache_bytes(), kAssumedCacheBytes);
      size = std::max(size, 12 * caches / threads_of(group, jobs));
    } else {
      const uint64_t cache = facts.cache_bytes().empty() ? 0 : *facts.cache_bytes().rbegin();
      size = std::max(size, std::bit_ceil(4 * std::max(cache, kAssumedCacheBytes)));
    }
  }
  return (size + kMiB - 1) / kMiB * kMiB;
}

std::vector<uint64_t> sizes_for(const KernelChoice& choice, const std::vector<KernelHost>& hosts,
                                const KernelJobs& jobs) {
  if (!choice.test.uses_memory()) return {0};
  if (choice.given("size") > 0) return {choice.given("size")};
  if (choice.given("total-size") > 0) {
    uint64_t threads = 0;
    for (const pb::KernelJob& job : jobs) threads += job.threads();
    if (choice.given("total-size") >= threads * 4 * kKiB) {
      return {choice.given("total-size") / threads};
    }
    throw bad_input(fmt::format("--total-size leaves under 4 KiB each for {}; raise it",
                                counted(threads, "worker")));
  }
  const uint64_t size = std::min(wanted_size(choice, hosts, jobs), room_for_default(hosts, jobs));
  if (choice.test.kind != KernelKind::kChase || choice.point.given("size")) return {size};
  std::vector<uint64_t> sizes;
  for (uint64_t step = 4 * kKiB; step <= size; step *= 2) sizes.push_back(step);
  return sizes;
}

// The work grows with the cube of the order, so this takes about as long on any number of cores.
uint64_t order_for(const KernelChoice& choice, const std::vector<KernelHost>& hosts,
                   const KernelJobs& jobs) {
  if (choice.given("order") > 0) return choice.given("order");
  // In cores that run OpenBLAS. The reference library reaches a tenth of one.
  double speed = std::ranges::max(jobs, {}, &pb::KernelJob::threads).threads();
  for (const KernelHost& host : hosts) {
    if (!host.facts.lapack_is_threaded()) speed = 0.1;
  }
  const double seconds =
      choice.point.given("duration") ? to_seconds(choice.point.duration("duration")) : 2;
  const double room = static_cast<double>(room_for_default(hosts, jobs)) *
                      std::ranges::min(jobs, {}, &pb::KernelJob::threads).threads();
  const double order =
      std::min(3600 * std::cbrt(speed * seconds), std::sqrt(room / sizeof(double)));
  return std::max<uint64_t>(static_cast<uint64_t>(order) / 100 * 100, 100);
}

void require_room(const std::vector<KernelHost>& hosts, const KernelJobs& jobs) {
  for (const std::vector<size_t>& group : sharing_memory(hosts)) {
    double needed = 0;
    for (const size_t i : group) {
      needed += static_cast<double>(jobs[i].size()) * jobs[i].threads() +
                std::pow(jobs[i].order(), 2) * sizeof(double);
    }
    const KernelHost& host = hosts[group[0]];
    const auto available = static_cast<double>(host.facts.available_memory_bytes());
    if (needed <= available) continue;
    throw bad_input(
        fmt::format("{} needs {} of memory on this machine, and {} is available; lower {}",
                    jobs[0].test(), format_bytes(needed), format_bytes(available),
                    jobs[0].order() > 0 ? "--order" : "--size or --threads"))
        .on_host(host.name);
  }
}

void fit_to_size(const KernelChoice& choice, const pb::KernelFacts& facts, uint64_t size,
                 pb::KernelJob& job) {
  job.set_size(size);
  const uint64_t arrays = choice.test.name == "copy" ? 2 : 1;
  if (job.block() * arrays > size) {
    if (choice.given("block") > 0) {
      throw bad_input(
          fmt::format("{} of {} won't fit in a worker's {}; raise --size or lower --block",
                      counted(arrays, "block"), format_bytes(static_cast<double>(job.block())),
                      format_bytes(static_cast<double>(size))));
    }
    job.set_block(size / 64 * 64);
  }
  if (!choice.test.uses_memory() || !choice.test.is_rate()) return;
  const std::string stores = choice.point.text("stores");
  job.set_streaming_stores(stores == "auto" ? size * job.threads() > facts.last_cache_bytes()
                                            : stores == "streaming");
}

pb::KernelJob common_job(const KernelChoice& choice) {
  pb::KernelJob job;
  job.set_test(choice.test.full_name());
  job.set_variant(choice.variant);
  if (choice.takes("block")) {
    const uint64_t fallback = choice.test.name.starts_with("rand") ? 64 : kMiB;
    job.set_block(choice.given("block") > 0 ? choice.given("block") : fallback);
  }
  if (choice.takes("dir")) job.set_directory(choice.point.text("dir"));
  if (choice.takes("vector")) job.set_vector_target(printable(choice.point.text("vector")));
  if (choice.point.given("memory-node")) job.set_memory_node(choice.given("memory-node"));
  return job;
}

}  // namespace

bool KernelChoice::takes(const std::string& option) const {
  if (option == "block") return test.kind == KernelKind::kBlocks;
  if (option == "order") return test.kind == KernelKind::kLinpack;
  if (option == "dir") return variant == "major";
  if (option == "vector") return test.is_rate() && test.kind != KernelKind::kLinpack;
  // A second thread would take part of the caches that the curve is to show.
  if (option == "threads") return test.kind != KernelKind::kCurve;
  return point.defines(option);
}

uint64_t KernelChoice::given(const std::string& option) const {
  return takes(option) && point.given(option) && point.text(option) != "auto" ? point.number(option)
                                                                              : 0;
}

std::string KernelChoice::key() const {
  std::string key = test.name + " " + variant;
  for (const char* option :
       {"clients", "threads", "size", "total-size", "block", "order", "memory-node"}) {
    key += fmt::format(" {}", given(option));
  }
  return key;
}

std::vector<KernelJobs> lay_out_kernel(const KernelChoice& choice,
                                       const std::vector<KernelHost>& hosts) {
  KernelJobs jobs(hosts.size(), common_job(choice));
  place_threads(choice, hosts, jobs);
  const uint64_t order = choice.takes("order") ? order_for(choice, hosts, jobs) : 0;
  std::vector<KernelJobs> layouts;
  for (const uint64_t size : sizes_for(choice, hosts, jobs)) {
    KernelJobs& sized = layouts.emplace_back(jobs);
    for (size_t i = 0; i < hosts.size(); ++i) {
      sized[i].set_order(order);
      fit_to_size(choice, hosts[i].facts, size, sized[i]);
    }
    require_room(hosts, sized);
  }
  return layouts;
}

}  // namespace lockstep
