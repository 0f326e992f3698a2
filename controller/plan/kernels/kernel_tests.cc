#include "controller/plan/kernels/kernel_tests.h"

namespace lockstep {

const std::vector<KernelTest>& kernel_tests() {
  using enum KernelTest::Kind;
  static const std::vector<KernelTest> kTests = {
      {"mem", "read", kBlocks, "B/s"},
      {"mem", "write", kBlocks, "B/s"},
      {"mem", "randread", kBlocks, "B/s"},
      {"mem", "randwrite", kBlocks, "B/s"},
      // With --block it is of the kind kBlocks.
      {"mem", "copy", kStream, "B/s"},
      {"mem", "scale", kStream, "B/s"},
      {"mem", "add", kStream, "B/s"},
      {"mem", "triad", kStream, "B/s"},
      {"mem", "latency", kChase},
      {"mem", "caches", kCurve, "B"},
      {"mem", "faults", kFaults, "ns", {"minor", "major"}},
      {"cpu", "flops", kArithmetic, "FLOP/s", {"f64", "f32", "f64-scalar", "f32-scalar"}},
      {"cpu", "intops", kArithmetic, "op/s", {"i32", "i32-scalar"}},
      {"cpu", "linpack", kLinpack, "FLOP/s"},
      {"os", "timer", kOverhead, "ns", {"clock_gettime", "cycle-counter"}},
      {"os", "loop"},
      {"os",
       "call",
       kOverhead,
       "ns",
       {"0-args", "1-args", "2-args", "3-args", "4-args", "5-args", "6-args", "7-args"}},
      {"os", "syscall", kOverhead, "ns", {"getuid", "getppid", "lseek", "read"}},
      {"os", "spawn", kOverhead, "ns", {"process", "thread"}},
      {"os", "switch", kOverhead, "ns", {"process", "thread"}},
  };
  return kTests;
}

}  // namespace lockstep
