#pragma once

#include <string>
#include <vector>

#include "agent/workloads/gpu/opencl.h"
#include "common/error.h"
#include "proto/gpu.pb.h"

namespace lockstep {

struct Gpu {
  cl::Device device;
  pb::GpuDevice facts;
  // For messages: "device 2 (NAME at ADDRESS)".
  std::string label;
};

// In the order of their bus addresses. Throws bad_input if there is none.
std::vector<Gpu> find_gpus(bool any_type);

// The driver's error as one of ours.
Error explain_gpu_error(const cl::Error& error, const std::string& label);

// A device with a queue of its own, whose commands run in order and carry its clock's readings.
struct GpuQueue {
  explicit GpuQueue(const Gpu& of);
  // The kernel called `name`, with `flags` for the compiler.
  cl::Kernel compile(const std::string& source, const char* name,
                     const std::string& flags = {}) const;

  const Gpu& gpu;
  cl::Context context;
  cl::CommandQueue queue;
};

}  // namespace lockstep
