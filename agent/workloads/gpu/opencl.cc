#include "agent/workloads/gpu/opencl.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include <cstdlib>

#include "common/error.h"
#include "common/text.h"

namespace lockstep {

void* opencl_function(const char* name) {
  const char* given = std::getenv("LOCKSTEP_OPENCL");
  const char* file = given != nullptr ? given : "libOpenCL.so.1";
  // Never closed, since a driver's threads outlive its objects.
  void* library = ::dlopen(file, RTLD_NOW | RTLD_LOCAL);
  void* function = library != nullptr ? ::dlsym(library, name) : nullptr;
  if (function != nullptr) return function;
  throw bad_input(fmt::format(
      "there is no OpenCL library ({}); install the GPU maker's OpenCL driver and a loader "
      "(Debian's ocl-icd-libopencl1)",
      printable(::dlerror())));
}

}  // namespace lockstep
