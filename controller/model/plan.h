#pragma once

#include <functional>
#include <string>
#include <vector>

#include "controller/model/group.h"
#include "controller/model/unit.h"

namespace lockstep {

class Session;

// What is known of a figure before it is measured.
struct PlannedTest {
  // FAMILY.NAME.
  std::string name;
  Unit unit = Unit::kBytesPerSecond;
  // Whether its result also gives operations a second.
  bool counts_operations = true;

  bool operator==(const PlannedTest&) const = default;
};

// What an object store may charge for.
struct ObjectBill {
  double requests = 0;
  double written_bytes = 0;
  double read_bytes = 0;
  // The clock or a search decides how often that is done.
  bool is_open_ended = false;

  void add(const ObjectBill& other, double times = 1) {
    requests += times * other.requests;
    written_bytes += times * other.written_bytes;
    read_bytes += times * other.read_bytes;
    is_open_ended |= other.is_open_ended;
  }
};

// Phases that belong together, such as the write and the read of one set of files. A step may
// choose its next phase by what the last one measured.
struct Step {
  // What it measures, in order.
  std::vector<PlannedTest> tests;
  Params params;
  // The most that its files take at one time, all hosts together.
  double space_bytes = 0;
  // A search decides how much it takes, and stays within what is free. 0 bytes then says nothing.
  bool searches_for_space = false;
  // Behind a cache that cannot be emptied, it takes more space to outgrow that.
  bool may_outgrow = false;
  // Not empty where its files stay after it, and equal for steps that use the same files.
  std::string lasting_files;
  // Checks on the hosts, made for every step of a plan before any step runs. It may be empty.
  std::function<void(Session&)> preflight;
  std::function<void(Session&)> run;
  // How often it measures each of its tests.
  uint64_t repeats = 1;
  // For each of those times. It has no requests unless the target holds objects.
  ObjectBill bill;
};

// What a family makes of one test.
using Plan = std::vector<Step>;

}  // namespace lockstep
