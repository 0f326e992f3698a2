#pragma once

#include <string>

#include "controller/report/exact.h"
#include "controller/report/sheet.h"

namespace lockstep {

// One test's figures as a grid to colour and to chart. The first column says what each row is, and
// each further column is a series.
struct Pivot {
  std::string title;
  Sheet sheet;
  // Of the figures: a multiple that suits them, such as "MiB/s".
  std::string unit;
  // The first column holds numbers, and they grow by doubling.
  bool numeric = false;
  bool logarithmic = false;
  bool lower_is_better = false;
};

// Whichever the test has of: a sweep or its cases, a curve, a network matrix, a timeline, and
// hosts.
std::vector<Pivot> pivots_of(const Measurements& group);

}  // namespace lockstep
