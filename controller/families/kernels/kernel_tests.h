#pragma once

#include <cstdint>
#include <string>
#include <vector>
#include "controller/model/unit.h"

namespace lockstep {

// One test of the mem, cpu or os family.
struct KernelTest {
  // What it takes from the options, and how its result is read.
  enum class Kind : uint8_t {
    kBlocks,
    kStream,
    kChase,
    kCurve,
    kFaults,
    kArithmetic,
    kLinpack,
    kOverhead,
  };

  std::string family;
  std::string name;
  Kind kind = Kind::kOverhead;
  Unit unit = Unit::kNanoseconds;
  // Each gives a result. Empty for a test that has one.
  std::vector<std::string> cases;

  std::string full_name() const { return family + "." + name; }
  // Rates add up over threads and hosts, and use every core by default. Times do neither.
  bool is_rate() const { return is_rate_unit(unit); }
  bool uses_memory() const { return family == "mem"; }
};

const std::vector<KernelTest>& kernel_tests();

}  // namespace lockstep
