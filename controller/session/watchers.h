#pragma once

#include <chrono>
#include <functional>
#include <string>
#include "controller/analysis/interval_merger.h"
#include "controller/model/plan.h"
#include "controller/session/activity.h"
#include "proto/result.pb.h"

namespace lockstep {

// An interval of a phase that is being measured.
struct SeriesRow {
  const Group& group;
  const IntervalRow& interval;
  // The host's name; "all" for the total, or "survivors" for a total that lacks a host.
  std::string host;
  // Counts the run's measured phases, from 1.
  size_t phase = 0;
  // When the interval ended, and how long after the first measured phase's start.
  std::chrono::system_clock::time_point time;
  Nanos elapsed{0};
};

// Something that the user may want to be woken for.
struct RunEvent {
  // As Event.event.
  std::string kind;
  std::string text;
  std::vector<std::string> hosts;
};

// Whom a run tells what is happening. Any may be left empty.
struct Watchers {
  // Several times a second while hosts work.
  std::function<void(const Activity&)> on_activity;
  // What the user should know before the run ends.
  std::function<void(const std::string&)> on_news;
  std::function<void(const RunEvent&)> on_event;
  // When the result is opened, and whenever a figure has been added or revised.
  std::function<void(const pb::Result&)> on_result;
  // Just before that, with the figure's place in the result.
  std::function<void(const pb::Result&, size_t place)> on_figure;
  std::function<void(const SeriesRow&)> on_interval;
  // Whether on_interval gets each host's rows, besides the totals.
  bool wants_host_rows = false;
  // What a measured phase brought back, before any analysis.
  std::function<void(const Group&, const GroupRecord&)> on_record;
  std::function<void(const Step&)> on_step_begun;
  std::function<void(const Step&)> on_step_done;
};

// Tells `first`, then `second`.
Watchers operator+(const Watchers& first, const Watchers& second);

template <typename Watcher, typename... News>
void notify(const Watcher& watcher, const News&... news) {
  if (watcher) watcher(news...);
}

}  // namespace lockstep
