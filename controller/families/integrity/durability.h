#pragma once

#include <deque>
#include <vector>

#include "controller/families/integrity/dispatcher.h"

namespace lockstep {

// Has each ring written round and round, and checked from another host before any part of it is
// overwritten, after each outage, and at the end. A ring that is damaged is left as it is.
class Durability {
 public:
  // Gives each host that many rings of blocks, and one of whole files.
  Durability(Dispatcher& dispatcher, uint64_t key, uint32_t block, uint32_t rings, uint64_t blocks);
  // Only checks what an earlier run was promised.
  Durability(Dispatcher& dispatcher, pb::DurabilityRecord record);

  uint32_t workers() const { return 2 * writers_; }
  void start();
  // Whenever no order is open. It gives none once all is checked.
  void settle();
  // Its size never changes.
  const pb::DurabilityRecord& record() const { return record_; }

 private:
  struct Ring {
    uint32_t number = 0;
    Seat writer;
    // Writes below this replace nothing that is unchecked.
    uint64_t may_write_until = 0;
    // What there had been when the last check of all of it began.
    uint64_t swept_disturbances = 0;
    uint64_t swept_writes = 0;
    uint64_t lost = 0;
    // The end of each batch that is still in the ring, and when it was acknowledged.
    std::deque<std::pair<uint64_t, double>> times;
    bool is_retired = false;
  };

  pb::DurabilityRecord::Ring& kept(const Ring& ring) {
    return *record_.mutable_rings(static_cast<int>(ring.number));
  }
  pb::Order order_for(const Ring& ring, pb::Order::Kind kind, uint64_t first, uint64_t count);
  Seat checker_of(const Ring& ring) const;
  void go_on(Ring& ring);
  void write(Ring& ring);
  void check_the_oldest(Ring& ring);
  void sweep(Ring& ring);
  void sweep_from(Ring& ring, uint64_t first, uint64_t lost);
  void describe(Ring& ring, size_t checker, const pb::OrderReport& report);

  Dispatcher& dispatcher_;
  pb::DurabilityRecord record_;
  std::vector<Ring> rings_;
  uint32_t writers_;
  int last_sweeps_ = 0;
};

}  // namespace lockstep
