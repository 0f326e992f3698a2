#pragma once

#include <span>

#include "agent/core/buffer.h"
#include "agent/workloads/kernels/kernel.h"

namespace lockstep {

// Reads or writes blocks, in order or at random.
std::unique_ptr<Task> make_block_task(const KernelSetup& setup);
// Copies blocks with memcpy or, for a job with no block, as STREAM does.
std::unique_ptr<Task> make_copy_task(const KernelSetup& setup);
std::unique_ptr<Task> make_stream_task(const KernelSetup& setup);
// A pointer chase at one working set, and at a range of them.
std::unique_ptr<Task> make_latency_task(const KernelSetup& setup);
std::unique_ptr<Task> make_curve_task(const KernelSetup& setup);
std::unique_ptr<Task> make_fault_task(const KernelSetup& setup);

// Adds what every bandwidth test reports: the huge pages in use, and the memory's rated speed.
void describe_memory(const KernelSetup& setup);

template <typename Element>
std::span<Element> elements_of(const Buffer& buffer) {
  return {reinterpret_cast<Element*>(buffer.bytes().data()),
          buffer.bytes().size() / sizeof(Element)};
}

// Calls `visit` with each index, showing life on the way through a large array.
template <typename Visit>
void for_each_index(size_t count, Worker& worker, Visit visit) {
  constexpr size_t kStride = size_t{1} << 20;
  for (size_t start = 0; start < count; start += kStride) {
    worker.show_life();
    for (size_t i = start; i < std::min(count, start + kStride); ++i) visit(i);
  }
}

}  // namespace lockstep
