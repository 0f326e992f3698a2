#include "controller/families/integrity/dispatcher.h"

#include <absl/time/time.h>
#include <algorithm>
#include <memory>

namespace lockstep {
namespace {

constexpr size_t kMostDetails = 20;
// A worker that was idle meets the new server later, and needs only a moment for that.
constexpr Nanos kShortestOutage = 100ms;
// Hosts find the server again at different times.
constexpr Nanos kLeastTimeBetweenOutages = 500ms;

}  // namespace

Dispatcher::Dispatcher(std::map<size_t, std::string> names, Instant now)
    : names_(std::move(names)), now_(now), served_at_(now) {
  for (const auto& [host, name] : names_) live_.insert(host);
}

void Dispatcher::hear(size_t host, const pb::OrderReport& report, Instant now) {
  const auto waiting = waiting_.find({host, report.order().worker()});
  if (waiting == waiting_.end() || waiting->second.empty()) return;
  now_ = now;
  const bool is_unknown = report.status() == pb::OrderReport::UNKNOWN;
  if (!is_unknown || report.done() > 0) served_at_ = now;
  if (!report.error().empty()) outcomes.last_error = report.error();
  if (is_unknown || report.outage_ns() > 0) ++disturbances_;
  note_outage(Nanos(report.outage_ns()));
  const Then then = std::move(waiting->second.front());
  waiting->second.pop_front();
  --open_orders_;
  then(report);
}

void Dispatcher::note_outage(Nanos length) {
  if (length < kShortestOutage) return;
  if (!outage_ended_at_ || now_ - length > *outage_ended_at_ + kLeastTimeBetweenOutages)
    outcomes.outages.emplace_back(now_ - length, length);
  outcomes.outages.back().second = std::max(outcomes.outages.back().second, length);
  outage_ended_at_ = now_;
  outcomes.longest_outage = std::max(outcomes.longest_outage, length);
}

void Dispatcher::lose(size_t host) {
  if (live_.erase(host) == 0) return;
  pb::OrderReport unknown;
  unknown.set_status(pb::OrderReport::UNKNOWN);
  for (auto seat = waiting_.lower_bound({host}); seat != waiting_.end() && seat->first.host == host;
       ++seat) {
    for (const Then& then : std::exchange(seat->second, {})) {
      --open_orders_;
      if (!live_.empty()) then(unknown);
    }
  }
}

void Dispatcher::send(Seat seat, pb::Order order, Then then) {
  if (!is_live(seat.host)) return;
  order.set_worker(seat.worker);
  outbox_.push_back({seat.host, pack(order)});
  waiting_[seat].push_back(std::move(then));
  ++open_orders_;
}

void Dispatcher::send_all(const std::vector<std::pair<Seat, pb::Order>>& orders,
                          const ThenAll& then) {
  struct Gathering {
    std::vector<pb::OrderReport> reports;
    size_t left = 1;
  };
  const auto all = std::make_shared<Gathering>();
  for (const auto& [seat, order] : orders) {
    all->reports.emplace_back().set_status(pb::OrderReport::UNKNOWN);
    if (!is_live(seat.host)) continue;
    ++all->left;
    send(seat, order, [all, then, place = all->reports.size() - 1](const pb::OrderReport& report) {
      all->reports[place] = report;
      if (--all->left == 0) then(all->reports);
    });
  }
  if (--all->left == 0) then(all->reports);
}

size_t Dispatcher::host_after(size_t host) const {
  const auto next = live_.upper_bound(host);
  return next == live_.end() ? *live_.begin() : *next;
}

pb::Violation* Dispatcher::describe(const std::string& kind, const std::vector<size_t>& hosts,
                                    double seen_s) {
  if (outcomes.details.size() == kMostDetails) return nullptr;
  pb::Violation& violation = outcomes.details.emplace_back();
  violation.set_kind(kind);
  for (const size_t host : hosts) violation.add_hosts(name_of(host));
  violation.set_seen(utc_text(seen_s));
  return &violation;
}

pb::Order make_order(pb::Order::Kind kind, uint32_t file, uint64_t first, pb::Order::Way way) {
  pb::Order order;
  order.set_kind(kind);
  order.set_file(file);
  order.set_first(first);
  order.set_count(1);
  order.set_way(way);
  return order;
}

std::string utc_text(double seconds_since_1970) {
  if (seconds_since_1970 == 0) return "";
  return absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ",
                          absl::UnixEpoch() + absl::Seconds(seconds_since_1970),
                          absl::UTCTimeZone());
}

}  // namespace lockstep
