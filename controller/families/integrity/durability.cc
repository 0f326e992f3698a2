#include "controller/families/integrity/durability.h"

#include <fmt/format.h>
#include <algorithm>

namespace lockstep {
namespace {

constexpr uint64_t kFilesInARing = 64;
// A loss between a check and the write that it allows would go unseen, so few are allowed at once.
constexpr uint64_t kWritesAfterACheck = 16;
// A target that keeps going away must not keep the test from ending.
constexpr int kMostLastSweeps = 4;
constexpr uint32_t kCheckersOfARecord = 4;

}  // namespace

Durability::Durability(Dispatcher& dispatcher, uint64_t key, uint32_t block, uint32_t rings,
                       uint64_t blocks)
    : dispatcher_(dispatcher), writers_(rings + 1) {
  record_.set_format(1);
  record_.set_key(key);
  record_.set_block(block);
  for (const size_t host : dispatcher.live_hosts()) {
    for (uint32_t worker = 0; worker < writers_; ++worker) {
      pb::DurabilityRecord::Ring& ring = *record_.add_rings();
      ring.set_host(dispatcher.name_of(host));
      ring.set_of_files(worker == rings || blocks == 0);
      ring.set_slots(ring.of_files() ? kFilesInARing : blocks);
      rings_.push_back({static_cast<uint32_t>(rings_.size()), {host, worker}, ring.slots()});
    }
  }
}

Durability::Durability(Dispatcher& dispatcher, pb::DurabilityRecord record)
    : dispatcher_(dispatcher), record_(std::move(record)), writers_(kCheckersOfARecord) {
  const std::vector<size_t> hosts(dispatcher.live_hosts().begin(), dispatcher.live_hosts().end());
  for (const pb::DurabilityRecord::Ring& ring : record_.rings()) {
    const auto number = static_cast<uint32_t>(rings_.size());
    const auto writer = std::ranges::find(hosts, ring.host(),
                                          [&](size_t host) { return dispatcher.name_of(host); });
    rings_.push_back({.number = number,
                      .writer = {writer == hosts.end() ? hosts[number % hosts.size()] : *writer,
                                 number % writers_},
                      .is_retired = true});
    dispatcher.outcomes.judged += ring.acknowledged();
  }
}

void Durability::start() {
  for (Ring& ring : rings_) go_on(ring);
}

void Durability::settle() {
  if (last_sweeps_++ >= kMostLastSweeps) return;
  for (Ring& ring : rings_) {
    if (ring.swept_writes != kept(ring).acknowledged() ||
        ring.swept_disturbances != dispatcher_.disturbances())
      sweep(ring);
  }
}

pb::Order Durability::order_for(const Ring& ring, pb::Order::Kind kind, uint64_t first,
                                uint64_t count) {
  pb::Order order = make_order(kind, ring.number, first,
                               kept(ring).of_files() ? pb::Order::FILES : pb::Order::BLOCKS);
  order.set_count(count);
  order.set_slots(kept(ring).slots());
  return order;
}

Seat Durability::checker_of(const Ring& ring) const {
  return {dispatcher_.host_after(ring.writer.host), writers_ + ring.writer.worker};
}

void Durability::go_on(Ring& ring) {
  if (ring.is_retired || dispatcher_.is_ending() || !dispatcher_.is_live(ring.writer.host)) return;
  if (ring.swept_disturbances != dispatcher_.disturbances() && kept(ring).acknowledged() > 0) {
    sweep(ring);
  } else if (kept(ring).acknowledged() == ring.may_write_until) {
    check_the_oldest(ring);
  } else {
    write(ring);
  }
}

void Durability::write(Ring& ring) {
  const uint64_t first = kept(ring).acknowledged();
  dispatcher_.send(
      ring.writer, order_for(ring, pb::Order::WRITE, first, ring.may_write_until - first),
      [this, &ring, first](const pb::OrderReport& report) {
        const uint64_t acknowledged = first + report.done();
        kept(ring).set_acknowledged(acknowledged);
        dispatcher_.outcomes.judged += report.done();
        if (report.status() == pb::OrderReport::UNKNOWN) ++dispatcher_.outcomes.unknown;
        if (report.done() > 0) ring.times.emplace_back(acknowledged, report.time_s());
        while (!ring.times.empty() && ring.times.front().first + kept(ring).slots() <= acknowledged)
          ring.times.pop_front();
        go_on(ring);
      });
}

void Durability::check_the_oldest(Ring& ring) {
  const uint64_t slots = kept(ring).slots();
  dispatcher_.send(checker_of(ring),
                   order_for(ring, pb::Order::CHECK, kept(ring).acknowledged() - slots,
                             std::min(kWritesAfterACheck, slots)),
                   [this, &ring](const pb::OrderReport& report) {
                     if (report.damaged() > 0) return sweep(ring);
                     ring.may_write_until += report.done();
                     go_on(ring);
                   });
}

void Durability::sweep(Ring& ring) {
  ring.swept_disturbances = dispatcher_.disturbances();
  ring.swept_writes = kept(ring).acknowledged();
  sweep_from(ring, ring.swept_writes - std::min(ring.swept_writes, kept(ring).slots()), 0);
}

void Durability::sweep_from(Ring& ring, uint64_t first, uint64_t lost) {
  ring.is_retired = ring.is_retired || lost > 0;
  if (first == ring.swept_writes) {
    dispatcher_.outcomes.violations += std::max(lost, ring.lost) - ring.lost;
    ring.lost = std::max(lost, ring.lost);
    return go_on(ring);
  }
  const Seat checker = checker_of(ring);
  dispatcher_.send(checker, order_for(ring, pb::Order::CHECK, first, ring.swept_writes - first),
                   [=, this, &ring](const pb::OrderReport& report) {
                     if (ring.lost + lost == 0) describe(ring, checker.host, report);
                     sweep_from(ring, first + report.done(), lost + report.damaged());
                   });
}

void Durability::describe(Ring& ring, size_t checker, const pb::OrderReport& report) {
  for (const pb::Damage& damage : report.damage()) {
    pb::Violation* violation =
        dispatcher_.describe(damage.kind(), {checker, checker}, report.time_s());
    if (violation == nullptr) return;
    violation->set_hosts(0, kept(ring).host());
    violation->set_file(damage.file());
    violation->set_offset(static_cast<double>(damage.offset()));
    const auto batch = std::ranges::upper_bound(ring.times, damage.write(), {},
                                                &std::pair<uint64_t, double>::first);
    if (batch != ring.times.end()) violation->set_written(utc_text(batch->second));
    const bool is_first = &damage == &report.damage(0) &&
                          damage.write() + kept(ring).slots() > ring.swept_writes &&
                          damage.write() > 0;
    violation->set_detail(
        fmt::format("write {} was acknowledged as stable, but the reader found {}{}; the last "
                    "acknowledged write was {}",
                    damage.write(), damage.found(),
                    is_first ? fmt::format("; write {} is sound", damage.write() - 1) : "",
                    ring.swept_writes - 1));
  }
}

}  // namespace lockstep
