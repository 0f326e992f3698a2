#pragma once

#include <string>
#include <vector>
#include "common/error.h"
#include "controller/model/host.h"
#include "controller/session/watchers.h"
#include "proto/control.pb.h"

namespace lockstep {

// Gathers a run's result, and tells the watchers as it grows.
class Ledger {
 public:
  // Opens the result. A run_id that it already has is kept.
  Ledger(pb::Result& result, const std::vector<HostSpec>& hosts, Watchers watchers);

  const pb::Result& result() const { return result_; }
  const Watchers& watchers() const { return watchers_; }

  void add_host(size_t host, const pb::Welcome& welcome);
  void add_inventory(size_t host, const std::string& name, const std::string& fact);
  // Returns the measurement's place.
  size_t publish(pb::Measurement measurement);
  void revise(size_t place, pb::Measurement measurement);
  // One that is already there is not repeated.
  void note(const std::string& text);
  // The first error decides the exit status.
  void report_error(const Error& error);

  ExitStatus close(bool interrupted, Nanos elapsed);

 private:
  pb::Result& result_;
  Watchers watchers_;
  ExitStatus status_ = ExitStatus::kDone;
};

}  // namespace lockstep
