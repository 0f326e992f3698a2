#pragma once

#include <map>
#include <string>
#include <vector>

#include "controller/frontends/iozone/grid.h"
#include "controller/frontends/iozone/passes.h"
#include "controller/model/group.h"
#include "proto/result.pb.h"

namespace lockstep::iozone {

// One pass, in IOzone's terms. Amounts are KiB, or operations under -O and -N.
struct Figure {
  struct Worker {
    double amount = 0;
    double rate = 0;
  };
  // In the order of their numbers.
  std::vector<Worker> workers;
  double children_see = 0;
  double parent_sees = 0;
  double wall_s = 0;
  double cpu_s = 0;

  double cpu_percent() const { return wall_s > 0 ? 100 * cpu_s / wall_s : 0; }
};

// A result's measurements, by pass and cell.
class Figures {
 public:
  explicit Figures(const Request& request) : request_(request) {}

  void add(const pb::Measurement& measurement);
  // Null for a pass that did not run.
  const Figure* find(const Pass& pass, const Cell& cell) const;

 private:
  const Request& request_;
  std::map<std::pair<std::string, Cell>, Figure> figures_;
};

// The table's integer. It is 0 only for a pass that did not run.
uint64_t table_value(const Request& request, const Figure* figure);

}  // namespace lockstep::iozone
