#pragma once

#include <optional>
#include <string>
#include "common/output_stream.h"
#include "controller/model/options.h"
#include "controller/report/series_formats.h"

namespace lockstep {

// --series, and the --prometheus file for as long as the run goes on.
class LiveOutputs {
 public:
  explicit LiveOutputs(const Settings& settings);

  // They refer to this.
  Watchers watchers();
  // Throws if any of the series was lost. A run that measured nothing leaves the file as it was.
  void finish(bool had_figures);

 private:
  void take(const SeriesRow& row);
  void write_series();
  void flush();

  std::optional<OutputStream> series_;
  bool has_header_ = false;
  std::string unwritten_;

  // Empty for none, and for a pipe, which can't be written twice.
  std::string gauges_path_;
  LiveGauges gauges_;
  bool gauges_stale_ = false;
  Instant gauges_due_;
  const pb::Result* result_ = nullptr;
  std::optional<std::string> finished_gauges_;
};

}  // namespace lockstep
