#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "controller/model/group.h"
#include "proto/integrity.pb.h"

namespace lockstep {

// One worker on one host.
struct Seat {
  size_t host = 0;
  uint32_t worker = 0;

  auto operator<=>(const Seat&) const = default;
};

// What a test has seen so far.
struct Outcomes {
  // Operations that could have shown a violation, and those that may have gone either way.
  uint64_t judged = 0;
  uint64_t unknown = 0;
  uint64_t violations = 0;
  // The first of them.
  std::vector<pb::Violation> details;
  // When each began, and the longest that any operation waited in it.
  std::vector<std::pair<Instant, Nanos>> outages;
  Nanos longest_outage{0};
  std::map<std::string, double> evidence;
  // What the target cannot do.
  std::set<std::string> skipped;
  std::string last_error;
};

// Gives orders to workers, and hands each report to whoever asked for it. It does no I/O and reads
// no clock, so that it can be simulated.
class Dispatcher {
 public:
  using Then = std::function<void(const pb::OrderReport&)>;
  using ThenAll = std::function<void(const std::vector<pb::OrderReport>&)>;

  // By host.
  Dispatcher(std::map<size_t, std::string> names, Instant now);

  // The outside world's part.
  void hear(size_t host, const pb::OrderReport& report, Instant now);
  // Its open orders end as UNKNOWN.
  void lose(size_t host);
  // Tests then begin nothing new.
  void wind_up() { is_ending_ = true; }
  std::vector<Assignment> take_orders() { return std::exchange(outbox_, {}); }
  bool is_idle() const { return open_orders_ == 0; }
  Instant served_at() const { return served_at_; }

  // The tests' part. An order for a lost host is dropped, with its continuation.
  void send(Seat seat, pb::Order order, Then then);
  // All at once. The reports are in the same order.
  void send_all(const std::vector<std::pair<Seat, pb::Order>>& orders, const ThenAll& then);
  bool is_ending() const { return is_ending_; }
  bool is_live(size_t host) const { return live_.contains(host); }
  const std::set<size_t>& live_hosts() const { return live_; }
  // The next live one, which is the same only if there is no other. There must be some.
  size_t host_after(size_t host) const;
  const std::string& name_of(size_t host) const { return names_.at(host); }
  Instant now() const { return now_; }
  // Rises with each sign that the target has been away.
  uint64_t disturbances() const { return disturbances_; }
  // With the hosts' names, and when the last of them saw it. Nothing if there are enough details.
  pb::Violation* describe(const std::string& kind, const std::vector<size_t>& hosts, double seen_s);

  Outcomes outcomes;

 private:
  void note_outage(Nanos length);

  std::map<size_t, std::string> names_;
  std::set<size_t> live_;
  std::map<Seat, std::deque<Then>> waiting_;
  size_t open_orders_ = 0;
  std::vector<Assignment> outbox_;
  bool is_ending_ = false;
  Instant now_;
  Instant served_at_;
  uint64_t disturbances_ = 0;
  std::optional<Instant> outage_ended_at_;
};

pb::Order make_order(pb::Order::Kind kind, uint32_t file, uint64_t first,
                     pb::Order::Way way = pb::Order::BLOCKS);
// As RFC 3339; empty for 0.
std::string utc_text(double seconds_since_1970);

}  // namespace lockstep
