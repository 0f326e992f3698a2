#include "controller/storage/sample.h"

#include <algorithm>
#include <cmath>

#include "common/random.h"
#include "common/statistics.h"
#include "controller/storage/setup.h"

namespace lockstep {
namespace {

// A page, and as much again for what a server reads ahead.
constexpr double kTouchedBytes = 8.0 * kKiB;
constexpr double kMostTouchedShare = 0.03;
constexpr double kFewestPlaces = 24;
constexpr double kFewestForAProof = 100;
constexpr int kMostRounds = 3;
constexpr double kCloseToProof = 0.06;
constexpr double kMostlyCached = 0.7;
// Each turn takes some dozens of round trips, so they are few, and a long path has none.
constexpr size_t kMostTurns = 8;
constexpr double kLongestReadInTurnNs = 2e6;
// MinIO reads a block of 1 MiB, and its kernel reads ahead.
constexpr double kTouchedBytesOfAnObject = 2.0 * kMiB;
constexpr double kFewestPlacesInObjects = 4;

double touched_bytes(const TrialData& data) {
  return std::clamp(data.object_bytes.value_or(0), kTouchedBytes, kTouchedBytesOfAnObject);
}

using Queries = std::map<size_t, pb::SamplePlaces>;

// Hosts that sample at once wait for each other at the server, which can hide a quick disk. So they
// take turns. False if a host could read nothing: the others' files say nothing of its own.
bool add_times(Session& session, const Queries& queries, std::vector<pb::PlaceTimes>& times) {
  size_t hosts_in_a_turn = (queries.size() + kMostTurns - 1) / kMostTurns;
  for (auto next = queries.begin(); next != queries.end();) {
    Queries turn;
    for (; next != queries.end() && turn.size() < hosts_in_a_turn; ++next)
      turn.insert(*next).first->second.set_seed(random_word());
    for (const auto& [host, answer] : session.ask("sampling the cache", assignments_of(turn))) {
      if (times.emplace_back(unpack<pb::PlaceTimes>(answer)).first_ns().empty()) return false;
    }
    if (!times.empty() && median({times.back().again_ns().begin(), times.back().again_ns().end()}) >
                              kLongestReadInTurnNs)
      hosts_in_a_turn = queries.size();
  }
  return true;
}

}  // namespace

void TrialData::add_extent(size_t host, const pb::DiskFile& file, uint64_t size) {
  Part& part = hosts[host];
  *part.query.add_files() = file;
  part.query.add_sizes(size);
  part.bytes += static_cast<double>(size);
}

double TrialData::bytes() const {
  double all = 0;
  for (const auto& [host, part] : hosts) all += part.bytes;
  return all;
}

Residency sample_residency(Session& session, const TrialData& data, uint32_t usual_places) {
  const double bytes = data.bytes();
  const bool is_dear = touched_bytes(data) > kTouchedBytes && data.reads;
  const double most =
      std::max(kMostTouchedShare * bytes / touched_bytes(data), is_dear ? 0 : kFewestPlaces);
  if (most < kFewestPlacesInObjects) return {};
  const double places = std::min<double>(most, usual_places);
  const std::vector<size_t> live = session.live_hosts();
  Queries queries;
  for (const auto& [host, part] : data.hosts) {
    if (part.bytes == 0 || !std::ranges::binary_search(live, host)) continue;
    pb::SamplePlaces& query = queries[host] = part.query;
    query.set_places(static_cast<uint32_t>(std::ceil(places * part.bytes / bytes)));
  }
  std::vector<pb::PlaceTimes> times;
  for (int round = 1;; ++round) {
    if (!add_times(session, queries, times)) return {};
    // Where only chance stands between the sample and a proof, it is worth more places.
    const Residency sample = residency_in(times);
    // Files that seem to be cached already lose nothing by it either.
    const bool seems_cached = sample.estimate > kMostlyCached && sample.held.low <= kMostlyCached;
    if (seems_cached && !is_dear && usual_places >= kFewestForAProof &&
        sample.places < usual_places)
      continue;
    if (places < kFewestForAProof || sample.places + places > most) return sample;
    if (round >= kMostRounds || sample.estimate > kCloseToProof ||
        sample.held.high <= kCloseToProof)
      return sample;
  }
}

double share_touched_by(const Residency& sample, const TrialData& data) {
  return std::min(1.0, sample.places * touched_bytes(data) / std::max(data.bytes(), 1.0));
}

}  // namespace lockstep
