#include "agent/core/placement.h"

#include <fmt/format.h>
#include <hwloc.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <memory>
#include <set>

#include "common/error.h"

namespace lockstep {
namespace {

using Bitmap = std::unique_ptr<hwloc_bitmap_s, decltype(&hwloc_bitmap_free)>;

Bitmap empty_bitmap() { return {hwloc_bitmap_alloc(), hwloc_bitmap_free}; }

// The part of the machine that this process may use. It is loaded once and never changed, so any
// thread may read it.
class UsableTopology {
 public:
  UsableTopology() {
    checked(hwloc_topology_init(&topology_), "read the CPU topology");
    // That component visits every CPU to learn what Linux has already said.
    hwloc_topology_set_components(topology_, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
    checked(hwloc_topology_load(topology_), "read the CPU topology");
    // The main thread's affinity, since the calling thread may be bound already.
    const Bitmap allowed = empty_bitmap();
    if (hwloc_get_proc_cpubind(topology_, ::getpid(), allowed.get(), HWLOC_CPUBIND_THREAD) == 0) {
      checked(hwloc_topology_restrict(topology_, allowed.get(), 0), "read the CPU affinity");
    }
    hwloc_topology_refresh(topology_);
  }
  UsableTopology(const UsableTopology&) = delete;
  UsableTopology& operator=(const UsableTopology&) = delete;
  ~UsableTopology() { hwloc_topology_destroy(topology_); }

  hwloc_topology_t get() const { return topology_; }

 private:
  hwloc_topology_t topology_ = nullptr;
};

hwloc_topology_t usable_topology() {
  static const UsableTopology kTopology;
  return kTopology.get();
}

Error no_such_place(std::string_view kind, unsigned number, hwloc_const_bitmap_t usable) {
  std::array<char, 200> list{};
  hwloc_bitmap_list_snprintf(list.data(), list.size(), usable);
  return bad_input(fmt::format("{} {} doesn't exist or is closed to the agent; choose from {}",
                               kind, number, list.data()));
}

hwloc_obj_t cpu_object(unsigned cpu) {
  if (hwloc_obj_t found = hwloc_get_pu_obj_by_os_index(usable_topology(), cpu)) return found;
  throw no_such_place("CPU", cpu, hwloc_topology_get_topology_cpuset(usable_topology()));
}

hwloc_obj_t numa_object(unsigned node) {
  if (hwloc_obj_t found = hwloc_get_numanode_obj_by_os_index(usable_topology(), node)) return found;
  throw no_such_place("NUMA node", node, hwloc_topology_get_topology_nodeset(usable_topology()));
}

void bind_memory_near(hwloc_obj_t place, const std::string& name) {
  // With one node there is nothing to choose, and containers often forbid the call.
  if (hwloc_get_nbobjs_by_type(usable_topology(), HWLOC_OBJ_NUMANODE) <= 1) return;
  // Unless it is strict, hwloc only states a preference. That will do for a CPU's own node, which
  // is the kernel's default.
  const bool named = place->type == HWLOC_OBJ_NUMANODE;
  const int status = hwloc_set_membind(
      usable_topology(), place->nodeset, HWLOC_MEMBIND_BIND,
      HWLOC_MEMBIND_THREAD | HWLOC_MEMBIND_BYNODESET | (named ? HWLOC_MEMBIND_STRICT : 0));
  if (named) checked(status, "bind memory to", name);
}

void bind_thread_to(hwloc_obj_t place, const std::string& name) {
  if (hwloc_bitmap_iszero(place->cpuset) != 0) {
    throw bad_input(name + " has no CPU that the agent may use; choose another");
  }
  checked(hwloc_set_cpubind(usable_topology(), place->cpuset, HWLOC_CPUBIND_THREAD),
          "bind a thread to", name);
  bind_memory_near(place, name);
}

// The CPUs below an object, taking its children in turn at every level.
std::vector<unsigned> interleaved_cpus(hwloc_obj_t object) {
  if (object->type == HWLOC_OBJ_PU) return {object->os_index};
  std::vector<std::vector<unsigned>> children;
  size_t longest = 0;
  for (hwloc_obj_t child = object->first_child; child != nullptr; child = child->next_sibling) {
    longest = std::max(longest, children.emplace_back(interleaved_cpus(child)).size());
  }
  std::vector<unsigned> cpus;
  for (size_t turn = 0; turn < longest; ++turn) {
    for (const std::vector<unsigned>& child : children) {
      if (turn < child.size()) cpus.push_back(child[turn]);
    }
  }
  return cpus;
}

std::vector<hwloc_obj_t> caches_above(unsigned cpu) {
  std::vector<hwloc_obj_t> caches;
  for (hwloc_obj_t above = cpu_object(cpu); above != nullptr; above = above->parent) {
    if (hwloc_obj_type_is_dcache(above->type) != 0) caches.push_back(above);
  }
  return caches;
}

}  // namespace

void require_cpu(unsigned cpu) { cpu_object(cpu); }
void require_numa_node(unsigned node) { numa_object(node); }

void bind_to_cpu(unsigned cpu) { bind_thread_to(cpu_object(cpu), fmt::format("CPU {}", cpu)); }

void bind_to_cpus(const std::vector<unsigned>& cpus) {
  const Bitmap set = empty_bitmap();
  for (const unsigned cpu : cpus) hwloc_bitmap_or(set.get(), set.get(), cpu_object(cpu)->cpuset);
  checked(hwloc_set_cpubind(usable_topology(), set.get(), HWLOC_CPUBIND_THREAD), "bind a thread");
}

void bind_to_numa_node(unsigned node) {
  bind_thread_to(numa_object(node), fmt::format("NUMA node {}", node));
}

bool try_to_bind_to_numa_node(std::optional<unsigned> node) {
  try {
    if (node) bind_to_numa_node(*node);
    return node.has_value();
  } catch (const Error&) {
    return false;
  }
}

void bind_memory_to_numa_node(unsigned node) {
  bind_memory_near(numa_object(node), fmt::format("NUMA node {}", node));
}

const std::vector<unsigned>& usable_cpus() {
  static const std::vector<unsigned> kCpus = [] {
    std::vector<unsigned> cpus = interleaved_cpus(hwloc_get_root_obj(usable_topology()));
    std::ranges::stable_partition(cpus, [](unsigned cpu) {
      hwloc_obj_t thread = cpu_object(cpu);
      return thread->parent->type != HWLOC_OBJ_CORE || thread->sibling_rank == 0;
    });
    return cpus;
  }();
  return kCpus;
}

size_t count_cores(const std::vector<unsigned>& cpus) {
  std::set<hwloc_obj_t> cores;
  for (const unsigned cpu : cpus) {
    hwloc_obj_t thread = cpu_object(cpu);
    cores.insert(thread->parent->type == HWLOC_OBJ_CORE ? thread->parent : thread);
  }
  return cores.size();
}

std::vector<uint64_t> cache_sizes(unsigned cpu) {
  std::vector<uint64_t> sizes;
  for (hwloc_obj_t cache : caches_above(cpu)) sizes.push_back(cache->attr->cache.size);
  return sizes;
}

uint64_t last_cache_bytes(const std::vector<unsigned>& cpus) {
  std::set<hwloc_obj_t> seen;
  uint64_t total = 0;
  for (const unsigned cpu : cpus) {
    const std::vector<hwloc_obj_t> caches = caches_above(cpu);
    if (!caches.empty() && seen.insert(caches.back()).second) {
      total += caches.back()->attr->cache.size;
    }
  }
  return total;
}

}  // namespace lockstep
