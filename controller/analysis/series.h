#pragma once

#include <span>
#include <string>
#include <vector>
#include "common/clock.h"
#include "proto/result.pb.h"

namespace lockstep {

// The work of one interval, in one lane or in all.
struct IntervalFigures {
  double bytes_per_s = 0;
  double ops_per_s = 0;
  // 0 where no operation ended.
  double p50_ns = 0;
  double p99_ns = 0;
  double max_ns = 0;
};

// Without the digits that would only make a file longer.
double rounded_figure(double value);

// How many of the rates come before a closing flush, which counts nothing and began partway
// through a step.
size_t steps_before_flush(std::span<const double> rates);

// Keeps a phase's intervals in bounded room: when it is full, neighbours become one point, which
// still knows their extremes.
class BoundedSeries {
 public:
  static constexpr size_t kMostPoints = 512;

  // `counts_bytes` chooses the rate whose extremes are kept.
  BoundedSeries(Nanos interval, bool counts_bytes)
      : interval_(interval), counts_bytes_(counts_bytes) {}

  // In order, with none left out.
  void add(const IntervalFigures& figures, Nanos length);
  pb::Series to_proto() const;

 private:
  struct Point {
    double seconds = 0;
    double bytes = 0;
    double ops = 0;
    double least_rate = 0;
    double most_rate = 0;
    double p50_by_ops = 0;
    double p99_ns = 0;
    double max_ns = 0;

    void absorb(const Point& next);
  };

  Nanos interval_;
  bool counts_bytes_;
  std::vector<Point> points_;
  uint64_t intervals_ = 0;
  uint64_t intervals_per_point_ = 1;
  Nanos last_length_{0};
};

}  // namespace lockstep
