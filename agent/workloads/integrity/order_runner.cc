#include "agent/workloads/integrity/order_runner.h"

#include <algorithm>

#include "common/text.h"

namespace lockstep {
namespace {

// So that the controller's record is never far behind.
constexpr Nanos kLongestOrder = 200ms;
constexpr Nanos kPauseAfterAnError = 50ms;
// A shorter wait, with no error and no new connection, is only a slow answer.
constexpr Nanos kShortestSilentOutage = 1s;

bool is_lasting(const Error& error, bool has_been_served) {
  const int number = error.error_number();
  return number == ENOSPC || number == EDQUOT ||
         (!has_been_served && (number == EACCES || number == EPERM || number == EROFS));
}

}  // namespace

pb::OrderReport OrderRunner::carry_out(const pb::Order& order) {
  pb::OrderReport report;
  *report.mutable_order() = order;
  if (order.pause_ns() > 0) clock_.sleep(std::min<Nanos>(Nanos(order.pause_ns()), 1s));
  const Instant began = clock_.now();
  while (do_next(order, report) && report.done() < order.count() &&
         clock_.now() - began < kLongestOrder) {
  }
  report.set_time_s(to_seconds(std::chrono::system_clock::now().time_since_epoch()));
  return report;
}

bool OrderRunner::do_next(const pb::Order& order, pb::OrderReport& report) {
  const Instant began = clock_.now();
  const uint64_t reconnects = operations_.reconnects();
  try {
    report.set_status(operations_.perform(order, order.first() + report.done(), report));
  } catch (const Error& error) {
    if (is_lasting(error, served_at_.load() != Instant())) throw;
    operations_.forget();
    failing_since_ = failing_since_.value_or(began);
    report.set_status(pb::OrderReport::UNKNOWN);
    report.set_error(printable(error.what()));
    clock_.sleep(kPauseAfterAnError);
    return false;
  }
  const Instant now = clock_.now();
  const Nanos unserved = now - std::max(failing_since_.value_or(began), served_at_.exchange(now));
  const bool was_cut_off =
      std::exchange(failing_since_, std::nullopt) || operations_.reconnects() != reconnects;
  if (was_cut_off || unserved >= kShortestSilentOutage)
    report.set_outage_ns(std::max<int64_t>(unserved.count(), 1));
  // A call that was sent twice may have met its own first effect.
  if (order.kind() == pb::Order::CLAIM && operations_.reconnects() != reconnects)
    report.set_status(pb::OrderReport::UNKNOWN);
  // A file's new name is promised only with the flush that follows it, and an outage came between.
  if (order.kind() == pb::Order::WRITE && order.way() == pb::Order::FILES && report.outage_ns() > 0)
    report.set_status(pb::OrderReport::UNKNOWN);
  if (report.status() != pb::OrderReport::DONE) return false;
  report.set_done(report.done() + 1);
  clock_.on_done(now - began);
  return report.outage_ns() == 0;
}

}  // namespace lockstep
