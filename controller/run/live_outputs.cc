#include "controller/run/live_outputs.h"

#include <algorithm>
#include <utility>
#include "common/files.h"
#include "common/output_place.h"
#include "controller/report/formats.h"

namespace lockstep {

LiveOutputs::LiveOutputs(const Settings& settings) {
  if (settings.defines("series") && settings.has("series"))
    series_.emplace(settings.text("series"));
  if (settings.defines("prometheus") && settings.has("prometheus") &&
      locate_output(settings.text("prometheus")).kind == OutputPlace::Kind::kFile) {
    gauges_path_ = settings.text("prometheus");
  }
}

Watchers LiveOutputs::watchers() {
  return {.on_activity =
              [this](const Activity& activity) {
                gauges_stale_ |= gauges_.take(activity);
                flush();
              },
          .on_figure =
              [this](const pb::Result& result, size_t /*place*/) {
                result_ = &result;
                finished_gauges_.reset();
                gauges_stale_ = true;
              },
          .on_interval = [this](const SeriesRow& row) { take(row); },
          .wants_host_rows = series_.has_value()};
}

void LiveOutputs::take(const SeriesRow& row) {
  if (series_) unwritten_ += series_csv_line(row);
  if (row.interval.host) return;
  gauges_.take(row);
  gauges_stale_ = true;
  write_series();
}

void LiveOutputs::write_series() {
  if (!series_) return;
  if (!std::exchange(has_header_, true)) series_->append(series_csv_header());
  series_->append(std::exchange(unwritten_, {}));
}

void LiveOutputs::flush() {
  if (!unwritten_.empty()) write_series();
  const Instant began = monotonic_now();
  if (gauges_path_.empty() || !gauges_stale_ || began < gauges_due_) return;
  gauges_stale_ = false;
  if (!finished_gauges_)
    finished_gauges_ = result_ == nullptr ? "" : render_figure_gauges(*result_);
  try {
    replace_file(gauges_path_, *finished_gauges_ + gauges_.text());
  } catch (const Error&) {
    // The test itself may have filled the disk for now. The last write reports any error.
    gauges_stale_ = true;
  }
  // However large the result grows, this takes a hundredth of the time at most.
  gauges_due_ = began + std::max<Nanos>(100 * (monotonic_now() - began), 200ms);
}

void LiveOutputs::finish(bool had_figures) {
  if (!series_ || (!had_figures && !has_header_)) return;
  write_series();
  series_->finish();
}

}  // namespace lockstep
