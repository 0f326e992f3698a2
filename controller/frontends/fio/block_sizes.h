#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "controller/frontends/fio/job.h"

namespace lockstep::fio {

enum Direction : uint8_t { kRead, kWrite, kTrim };

// One direction's part of a value such as "4k,64k". Empty where it is left to the default.
std::string part_for(const std::string& list, Direction direction);

struct BlockSizes {
  // By size.
  std::map<uint64_t, double> weights;

  uint64_t least() const { return weights.begin()->first; }
  uint64_t most() const { return weights.rbegin()->first; }
  double mean() const;
  // As --block takes them.
  std::string text() const;
};

// From bssplit, bsrange or bs.
BlockSizes block_sizes(const JobSettings& settings, Direction direction);

}  // namespace lockstep::fio
