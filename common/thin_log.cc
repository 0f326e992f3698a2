#include "common/thin_log.h"

#include <algorithm>
#include <set>

namespace lockstep {
namespace {

constexpr size_t kEntriesInAGroup = 1'000'000;
constexpr size_t kFewestEntries = 32;
constexpr int kEntriesAtEachEnd = 7;

}  // namespace

size_t most_log_entries(size_t hosts, size_t workers) {
  return std::max(kEntriesInAGroup / std::max<size_t>(hosts * workers, 1), kFewestEntries);
}

void thin_log(pb::Track& track, size_t most) {
  const auto count = static_cast<size_t>(track.log_ns_size());
  if (count <= most) return;
  std::set<size_t> kept;
  for (size_t power = 0; power < kEntriesAtEachEnd; ++power) {
    const size_t distance = std::min((size_t{1} << power) - 1, count - 1);
    kept.insert({distance, count - 1 - distance});
  }
  const size_t between = most - kept.size();
  for (size_t step = 1; step <= between; ++step) kept.insert(step * count / (between + 1));
  for (auto* list : {track.mutable_log_ns(), track.mutable_log_ops(), track.mutable_log_bytes()}) {
    int size = 0;
    for (const size_t place : kept) list->Set(size++, list->Get(static_cast<int>(place)));
    list->Truncate(size);
  }
}

}  // namespace lockstep
