#include "controller/storage/sample.h"

#include <algorithm>
#include <cmath>

#include "common/random.h"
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
// Taking turns would be slow with more hosts, or on a longer path.
constexpr size_t kMostHostsInTurn = 32;
constexpr double kLongestReadInTurnNs = 2e6;

// MinIO reads a block of 1 MiB, and its kernel reads ahead.
constexpr double kTouchedBytesOfAnObject = 2.0 * kMiB;
constexpr double kFewestPlacesInObjects = 4;

double touched_bytes(const TrialData& data) {
  return std::clamp(data.object_bytes.value_or(0), kTouchedBytes, kTouchedBytesOfAnObject);
}

using Queries = std::map<size_t, pb::SamplePlaces>;

// False if a host could read nothing: the others' files say nothing of its own.
bool add_times(Session& session, Queries queries, std::vector<pb::PlaceTimes>& times) {
  for (auto& [host, query] : queries) query.set_seed(random_word());
  return std::ranges::all_of(
      session.ask("sampling the cache", assignments_of(queries)), [&](const auto& answer) {
        return !times.emplace_back(unpack<pb::PlaceTimes>(answer.second)).first_ns().empty();
      });
}

bool is_undecided(const Residency& sample) {
  return sample.held.low <= kCloseToProof && sample.held.high > kCloseToProof;
}

// Hosts that sample at once disturb each other's times, which can hide a quick disk.
Residency sample_in_turns(Session& session, const Queries& queries, const Residency& together) {
  std::vector<pb::PlaceTimes> times;
  for (const auto& query : queries) {
    if (!add_times(session, {query}, times)) return {};
  }
  Residency sample = residency_in(times);
  sample.places += together.places;
  return sample;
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
    if (is_undecided(sample) && sample.estimate > kCloseToProof / 2 && queries.size() > 1 &&
        queries.size() <= kMostHostsInTurn && sample.again_ns < kLongestReadInTurnNs)
      return sample_in_turns(session, queries, sample);
    if (round >= kMostRounds || sample.estimate > kCloseToProof ||
        sample.held.high <= kCloseToProof)
      return sample;
  }
}

double share_touched_by(const Residency& sample, const TrialData& data) {
  return std::min(1.0, sample.places * touched_bytes(data) / std::max(data.bytes(), 1.0));
}

}  // namespace lockstep
