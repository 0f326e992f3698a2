#include <fmt/format.h>
#include <algorithm>
#include <memory>

#include "common/entry_name.h"
#include "controller/families/integrity/agreement.h"

namespace lockstep {
namespace {

constexpr size_t kMostHostsInARace = 8;
// In every other round one host has a head start, or the quickest would always win.
constexpr Nanos kHeadStart = 3ms;

const char* way_in_words(pb::Order::Way way) {
  constexpr std::array kWords = {"", "", "flock", "a byte-range lock", "O_EXCL", "mkdir", "link"};
  return kWords.at(way);
}

// Some hosts, which all try for one lock or one name, round after round.
class Race : public std::enable_shared_from_this<Race> {
 public:
  Race(Dispatcher& dispatcher, std::vector<Seat> seats, pb::Order::Way way, uint32_t file)
      : dispatcher_(dispatcher), seats_(std::move(seats)), way_(way), file_(file) {}

  // With the file that is to be locked, or linked to.
  void begin() {
    if (!goes_on()) return;
    dispatcher_.send(seats_[0], make_order(pb::Order::PUBLISH, file_, 0),
                     [self = shared_from_this()](const pb::OrderReport& report) {
                       report.done() > 0 ? self->next_round() : self->begin();
                     });
  }

 private:
  using Reports = std::vector<pb::OrderReport>;

  bool is_for_a_lock() const { return way_ == pb::Order::FLOCK || way_ == pb::Order::BYTE_RANGE; }

  bool goes_on() {
    std::erase_if(seats_, [this](Seat seat) { return !dispatcher_.is_live(seat.host); });
    return !dispatcher_.is_ending() && seats_.size() > 1;
  }

  void next_round() {
    if (!goes_on()) return;
    ++round_;
    std::vector<std::pair<Seat, pb::Order>> orders;
    for (const Seat seat : seats_) {
      pb::Order order =
          make_order(is_for_a_lock() ? pb::Order::LOCK : pb::Order::CLAIM, file_, round_, way_);
      if (round_ % 2 == 0 && orders.size() != round_ / 2 % seats_.size())
        order.set_pause_ns(kHeadStart.count());
      orders.emplace_back(seat, order);
    }
    dispatcher_.send_all(
        orders, [self = shared_from_this()](const Reports& reports) { self->end_round(reports); });
  }

  void end_round(const Reports& reports) {
    std::vector<std::pair<Seat, pb::Order>> endings;
    for (size_t place = 0; place < reports.size(); ++place) {
      const pb::OrderReport& report = reports[place];
      if (report.status() == pb::OrderReport::UNSUPPORTED && !has_had_a_winner_) is_skipped_ = true;
      if (report.status() == pb::OrderReport::UNKNOWN) ++dispatcher_.outcomes.unknown;
      if (report.status() != pb::OrderReport::DONE) continue;
      endings.emplace_back(
          seats_[place],
          make_order(is_for_a_lock() ? pb::Order::UNLOCK : pb::Order::REMOVE, file_, round_, way_));
      if (is_for_a_lock() && report.counter() < counter_)
        lose_an_increment(seats_[place].host, report);
    }
    if (is_skipped_) dispatcher_.outcomes.skipped.insert(way_in_words(way_));
    has_had_a_winner_ = has_had_a_winner_ || !endings.empty();
    if (!endings.empty()) ++dispatcher_.outcomes.judged;
    // The name stays, for whoever looks into it.
    if (!is_for_a_lock() && endings.size() > 1 && name_the_winners(endings, reports[0].time_s()))
      endings.clear();
    dispatcher_.send_all(endings, [self = shared_from_this(), endings](const Reports& ended) {
      if (self->is_for_a_lock()) self->judge_the_holders(endings, ended);
      if (!self->is_skipped_) self->next_round();
    });
  }

  // Each held the lock until it was told to let go, so they held it at once. But one that lost it
  // in an outage, and was told so by its next write, has no part in that.
  void judge_the_holders(const std::vector<std::pair<Seat, pb::Order>>& holders,
                         const Reports& ended) {
    std::vector<std::pair<Seat, pb::Order>> sure;
    for (size_t place = 0; place < holders.size(); ++place) {
      if (ended[place].status() != pb::OrderReport::DONE) {
        dispatcher_.outcomes.evidence["lost_locks"] += 1;
        continue;
      }
      sure.push_back(holders[place]);
      counter_ = round_;
      counted_by_ = holders[place].first.host;
      counted_s_ = ended[place].time_s();
    }
    if (sure.size() > 1) name_the_winners(sure, counted_s_);
  }

  // False if there are enough details already.
  bool name_the_winners(const std::vector<std::pair<Seat, pb::Order>>& winners, double seen_s) {
    ++dispatcher_.outcomes.violations;
    std::vector<size_t> hosts;
    std::ranges::transform(winners, std::back_inserter(hosts),
                           [](const auto& winner) { return winner.first.host; });
    pb::Violation* violation =
        dispatcher_.describe(is_for_a_lock() ? "two-holders" : "two-winners", hosts, seen_s);
    if (violation == nullptr) return false;
    violation->set_file(is_for_a_lock()
                            ? EntryName('f', file_).at(0)
                            : EntryName(way_ == pb::Order::MKDIR ? 'd' : 'r', file_).at(round_));
    violation->set_detail(
        is_for_a_lock()
            ? fmt::format("in round {}, each of them held the file by {} at the same time", round_,
                          way_in_words(way_))
            : fmt::format("in round {}, {} told each of them that it had made the name", round_,
                          way_in_words(way_)));
    return true;
  }

  void lose_an_increment(size_t host, const pb::OrderReport& report) {
    ++dispatcher_.outcomes.violations;
    pb::Violation* violation =
        dispatcher_.describe("lost-increment", {counted_by_, host}, report.time_s());
    if (violation == nullptr) return;
    violation->set_file(EntryName('f', file_).at(0));
    violation->set_offset(0);
    violation->set_written(utc_text(counted_s_));
    violation->set_detail(fmt::format(
        "under {}, the counter was raised to {} and flushed, but the next holder read {}",
        way_in_words(way_), counter_, report.counter()));
  }

  Dispatcher& dispatcher_;
  std::vector<Seat> seats_;
  const pb::Order::Way way_;
  const uint32_t file_;
  uint64_t round_ = 0;
  bool has_had_a_winner_ = false;
  bool is_skipped_ = false;
  // The last value that a holder is sure to have written.
  uint64_t counter_ = 0;
  size_t counted_by_ = 0;
  double counted_s_ = 0;
};

void start_races(Dispatcher& dispatcher, const std::vector<pb::Order::Way>& ways) {
  const std::vector<size_t> hosts(dispatcher.live_hosts().begin(), dispatcher.live_hosts().end());
  uint32_t file = 0;
  for (uint32_t worker = 0; worker < ways.size(); ++worker) {
    for (size_t first = 0; first < hosts.size(); first += kMostHostsInARace) {
      std::vector<Seat> seats;
      for (size_t place = first; place < std::min(first + kMostHostsInARace, hosts.size()); ++place)
        seats.push_back({hosts[place], worker});
      if (seats.size() == 1) seats.push_back({hosts[0], worker + (kAgreementWorkers / 2)});
      std::make_shared<Race>(dispatcher, seats, ways[worker], file++)->begin();
    }
  }
}

}  // namespace

void start_locks(Dispatcher& dispatcher) {
  start_races(dispatcher, {pb::Order::FLOCK, pb::Order::BYTE_RANGE});
}

void start_exclusive(Dispatcher& dispatcher) {
  start_races(dispatcher, {pb::Order::OPEN, pb::Order::MKDIR, pb::Order::LINK});
}

}  // namespace lockstep
