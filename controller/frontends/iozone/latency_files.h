#pragma once

#include <map>
#include <string>

#include "controller/frontends/iozone/grid.h"
#include "controller/frontends/iozone/passes.h"
#include "proto/result.pb.h"

namespace lockstep::iozone {

// The files of -Q and -+z, in the current directory. A run starts each afresh.
class LatencyFiles {
 public:
  explicit LatencyFiles(const Request& request) : request_(request) {}

  // Throws bad_input if one of the names is taken by some other file.
  void check() const;
  void add_traces(const Pass& pass, const Cell& cell, const GroupRecord& record);
  void add_histogram(const Pass& pass, const Cell& cell, const pb::Measurement& measurement);

 private:
  void add_trace(const Pass& pass, const Cell& cell, size_t worker,
                 const pb::DiskDetail::Trace& trace);
  std::string trace_name(const Pass& pass, size_t worker) const;
  void append(const std::string& name, const std::string& text);

  const Request& request_;
  std::set<std::string> begun_;
};

}  // namespace lockstep::iozone
