#include "controller/session/watchers.h"

namespace lockstep {
namespace {

template <typename Watcher>
Watcher in_turn(const Watcher& first, const Watcher& second) {
  return [first, second](const auto&... news) {
    notify(first, news...);
    notify(second, news...);
  };
}

}  // namespace

Watchers operator+(const Watchers& first, const Watchers& second) {
  const auto intervals_for = [](const Watchers& watchers) -> decltype(Watchers::on_interval) {
    return
        [tell = watchers.on_interval, hosts_too = watchers.wants_host_rows](const SeriesRow& row) {
          if (hosts_too || !row.interval.host) notify(tell, row);
        };
  };
  return {.on_activity = in_turn(first.on_activity, second.on_activity),
          .on_news = in_turn(first.on_news, second.on_news),
          .on_event = in_turn(first.on_event, second.on_event),
          .on_result = in_turn(first.on_result, second.on_result),
          .on_figure = in_turn(first.on_figure, second.on_figure),
          .on_interval = in_turn(intervals_for(first), intervals_for(second)),
          .wants_host_rows = first.wants_host_rows || second.wants_host_rows,
          .on_record = in_turn(first.on_record, second.on_record),
          .on_step_begun = in_turn(first.on_step_begun, second.on_step_begun),
          .on_step_done = in_turn(first.on_step_done, second.on_step_done)};
}

}  // namespace lockstep
