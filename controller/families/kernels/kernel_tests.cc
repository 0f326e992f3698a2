#include "controller/families/kernels/kernel_tests.h"

namespace lockstep {

const std::vector<KernelTest>& kernel_tests() {
  using enum KernelTest::Kind;
  static const std::vector<KernelTest> kTests = {
      {"mem", "read", kBlocks, Unit::kBytesPerSecond},
      {"mem", "write", kBlocks, Unit::kBytesPerSecond},
      {"mem", "randread", kBlocks, Unit::kBytesPerSecond},
      {"mem", "randwrite", kBlocks, Unit::kBytesPerSecond},
      // With --block it is of the kind kBlocks.
      {"mem", "copy", kStream, Unit::kBytesPerSecond},
      {"mem", "scale", kStream, Unit::kBytesPerSecond},
      {"mem", "add", kStream, Unit::kBytesPerSecond},
      {"mem", "triad", kStream, Unit::kBytesPerSecond},
      {"mem", "latency", kChase},
      {"mem", "caches", kCurve, Unit::kBytes},
      {"mem", "faults", kFaults, Unit::kNanoseconds, {"minor", "major"}},
      {"cpu",
       "flops",
       kArithmetic,
       Unit::kFlopsPerSecond,
       {"f64", "f32", "f64-scalar", "f32-scalar"}},
      {"cpu", "intops", kArithmetic, Unit::kOpsPerSecond, {"i32", "i32-scalar"}},
      {"cpu", "linpack", kLinpack, Unit::kFlopsPerSecond},
      {"os", "timer", kOverhead, Unit::kNanoseconds, {"clock_gettime", "cycle-counter"}},
      {"os", "loop"},
      {"os",
       "call",
       kOverhead,
       Unit::kNanoseconds,
       {"0-args", "1-args", "2-args", "3-args", "4-args", "5-args", "6-args", "7-args"}},
      {"os", "syscall", kOverhead, Unit::kNanoseconds, {"getuid", "getppid", "lseek", "read"}},
      {"os", "spawn", kOverhead, Unit::kNanoseconds, {"process", "thread"}},
      {"os", "switch", kOverhead, Unit::kNanoseconds, {"process", "thread"}},
  };
  return kTests;
}

}  // namespace lockstep
