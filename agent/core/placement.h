#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

namespace lockstep {

// CPUs and NUMA nodes go by the kernel's numbers. One that doesn't exist, or that the agent's
// affinity or cpuset excludes, is bad input, and the message lists those that may be used.

// Binds the calling thread to the CPU, and the memory that it touches from now on to that CPU's
// node.
void bind_to_cpu(unsigned cpu);
// Lets the calling thread, and the threads that it starts, run on any of these CPUs.
void bind_to_cpus(const std::vector<unsigned>& cpus);
// Binds the calling thread to the node's CPUs, and the memory that it touches to the node.
void bind_to_numa_node(unsigned node);
// The same for the node of a device. False if that is unknown, or this agent may not use it.
bool try_to_bind_to_numa_node(std::optional<unsigned> node);
// Binds only the memory, so that a thread can measure a node other than its own.
void bind_memory_to_numa_node(unsigned node);

// These throw what binding would, before any thread exists.
void require_cpu(unsigned cpu);
void require_numa_node(unsigned node);

// The CPUs that this agent may use, in the order in which to fill them: one thread of every core
// before any core's second, taking the sockets and shared caches in turn.
const std::vector<unsigned>& usable_cpus();
// How many cores those CPUs belong to.
size_t count_cores(const std::vector<unsigned>& cpus);
// The sizes of the data caches above a CPU, level 1 first, as the hardware claims them.
std::vector<uint64_t> cache_sizes(unsigned cpu);
// The last-level caches above those CPUs, added up; 0 if unknown.
uint64_t last_cache_bytes(const std::vector<unsigned>& cpus);

}  // namespace lockstep
