#pragma once

#include <map>
#include <string>
#include "controller/report/exposition.h"
#include "controller/session/watchers.h"

namespace lockstep {

// What is written while a run goes on.

std::string series_csv_header();
std::string series_csv_line(const SeriesRow& row);

// The part of render_prometheus that does not wait for the run's end.
std::string render_figure_gauges(const pb::Result& result);

// The latest interval of each group of the phase under way, as Prometheus gauges.
class LiveGauges {
 public:
  // A total.
  void take(const SeriesRow& row);
  // Whether that may have changed the text.
  bool take(const Activity& activity);
  std::string text() const;

 private:
  size_t phase_ = 0;
  double time_s_ = 0;
  std::map<Exposition::Labels, IntervalFigures> by_labels_;
  std::map<std::string, LivePaths> paths_by_host_;
};

}  // namespace lockstep
