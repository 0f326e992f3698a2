#include "controller/storage/hidden_cache.h"

#include <cmath>

#include "controller/analysis/findings.h"
#include "controller/analysis/sources.h"
#include "controller/storage/file_set.h"

namespace lockstep {
namespace {

// With none of them in the cache, these bound its share at about 3% and 5%.
constexpr uint32_t kPlacesBeforeReads = 240;
constexpr uint32_t kPlacesAfter = 128;
// Enough to tell a trial that was cold from one that was not.
constexpr uint32_t kPlacesForAComparison = 64;
constexpr double kColdEnough = 0.02;
constexpr int kMostPushes = 5;
constexpr int kPushesBeforeEnlarging = 3;
constexpr uint32_t kPlacesInAFirstLook = 12;
constexpr double kPlainlyHeld = 0.12;
// A search's probes leave some of the budget to the trial that counts.
constexpr double kProbesShareOfBudget = 0.7;
// Without a ballast, a smaller write has left no cache that is worth a look.
constexpr double kLeastSampledWriteBytes = 256.0 * kMiB;
constexpr double kLeastDelayShare = 0.05;
constexpr double kHeldShareToSay = 0.5;

Ballast* ballast_for(const FileSet& set, const Trial& trial) {
  return trial.has_ballast ? Ballast::of(set.session(), set.setup().target_label).get() : nullptr;
}

bool is_worth_a_sample(const FileSet& set, const Trial& trial) {
  return set.hides_a_cache() && !set.session().is_muted() && trial.role != Role::kUnmeasured &&
         (trial.role == Role::kMeasured || trial.has_ballast || trial.is_compared ||
          set.settings().meets("cache=server"));
}

uint32_t places_for(const Trial& trial, uint32_t usual) {
  return trial.is_compared ? kPlacesForAComparison : usual;
}

// The drain is that of the first reading.
std::optional<Drain> push_out(Ballast& ballast, const FileSet& set, const Trial& trial,
                              const TrialData& data, uint32_t places, Residency& sample) {
  std::optional<Drain> first;
  for (int round = 1;; ++round) {
    const auto drain = ballast.displace(trial.role == Role::kMeasured ? 1 : kProbesShareOfBudget,
                                        set.setup(), round == 1 && data.writes);
    if (!drain && first) sample = sample_residency(set.session(), data, places);
    if (!drain) break;
    if (!first) first = drain;
    // The reads that follow would find whatever a sample had fetched.
    if (data.object_bytes && !data.reads) break;
    // A whole sample of what is still there would make the cache hold on to it.
    if (round < kPushesBeforeEnlarging && !data.object_bytes &&
        sample_residency(set.session(), data, kPlacesInAFirstLook).estimate > kPlainlyHeld)
      continue;
    sample = sample_residency(set.session(), data, places);
    const bool is_out = sample.places == 0 ||
                        (sample.places < kPlacesForAComparison && data.object_bytes &&
                         sample.estimate <= 2 * kPlainlyHeld) ||
                        sample.estimate <= (trial.is_compared ? kMostCachedShare : kColdEnough) ||
                        sample.held.high < kMostCachedShare - kColdEnough;
    // A cache passes over what it has yet to write, so reading again is often enough.
    if (is_out || round == kMostPushes || (round >= kPushesBeforeEnlarging && !ballast.enlarge()))
      break;
  }
  return first;
}

struct Repeats {
  // Those that were read for a second time or more.
  double bytes = 0;
  // A host that came round sooner than the others may have had the cache to itself.
  double data_of_their_hosts = 0;
};

Repeats repeats_in(const GroupRecord& record, const TrialData& data, const FileWork& work) {
  Repeats repeats;
  for (const HostRecord& host : record.hosts) {
    // Hosts read each other's files, which are of like sizes.
    const auto part = data.hosts.find(host.host);
    const auto read = static_cast<double>(host.record.read_bytes());
    if (part == data.hosts.end() || read <= part->second.bytes) continue;
    repeats.bytes += read - part->second.bytes;
    repeats.data_of_their_hosts += part->second.bytes;
  }
  if (work.working_set > 0)
    repeats.bytes = std::max(repeats.bytes, work.read_bytes - work.working_set);
  return repeats;
}

// The least that one pass can hit, where every miss pushes out something that it has yet to read.
double least_hits(const Residency& sample, bool in_random_order) {
  const double held = sample.held.low;
  if (!in_random_order) return sample.is_whole ? held : 0;
  const double left =
      held > kHeldShareToSay && held < 1 ? held + ((1 - held) * std::log(1 - held)) : 0;
  // Files that only just fit look whole too, and lose as much.
  return sample.is_whole ? std::max(left, std::min(held, kHeldShareToSay)) : left;
}

ShareBounds bound_reads(const FileWork& work) {
  const CacheEvidence& seen = work.hidden;
  const double again = std::min(seen.repeated_bytes / work.read_bytes, 1.0);
  const double first_bytes = std::max(work.read_bytes - seen.repeated_bytes, 1.0);
  // Reading only the start of the files may meet just the part that is held.
  const double unevenness = work.in_random_order ? 1 : std::max(1.0, seen.set_bytes / first_bytes);
  ShareBounds first{
      .low = least_hits(seen.before, work.in_random_order),
      .high = std::min(1.0, (seen.before.held.high * unevenness) + seen.touched_share)};
  ShareBounds later{.low = seen.after.is_whole ? seen.after.held.low : 0,
                    .high = seen.after.held.high};
  if (seen.stated_cache_bytes > 0) {
    const double share = seen.stated_cache_bytes / seen.set_bytes;
    // A sample that shows more than the user's size allows is believed.
    if (first.low <= share) first.high = std::min(first.high, share * unevenness);
    if (later.low <= share) later.high = std::min(later.high, share);
  }
  if (work.draws_places) return {first.low, work.is_skewed ? 1 : std::max(first.high, later.high)};
  return {((1 - again) * first.low) + (again * later.low),
          ((1 - again) * first.high) + (again * later.high)};
}

}  // namespace

void sample_before(FileSet& set, const Trial& trial, CacheEvidence& evidence) {
  if (!is_worth_a_sample(set, trial)) return;
  const TrialData data = set.data_of(trial);
  if (!data.reads) return;
  // A sample of files that are still in the cache would make it hold on to them.
  Ballast* ballast = ballast_for(set, trial);
  if (ballast == nullptr || !ballast->is_disturbed ||
      !push_out(*ballast, set, trial, data, places_for(trial, kPlacesBeforeReads), evidence.before))
    evidence.before = sample_residency(set.session(), data, places_for(trial, kPlacesBeforeReads));
  evidence.touched_share = share_touched_by(evidence.before, data);
}

void note_use_of_cache(const FileSet& set) {
  if (const auto& ballast = Ballast::of(set.session(), set.setup().target_label))
    ballast->is_disturbed = true;
}

void sample_after(FileSet& set, const Trial& trial, const GroupRecord& record, FileWork& work) {
  CacheEvidence& evidence = work.hidden;
  if (!is_worth_a_sample(set, trial) || !record.lost_hosts.empty()) return;
  const TrialData data = set.data_of(trial);
  Ballast* ballast = ballast_for(set, trial);
  evidence.set_bytes = data.bytes();
  evidence.stated_cache_bytes = static_cast<double>(set.settings().number("server-cache"));
  evidence.remedy = ballast != nullptr ? Remedy("more-budget") : Remedy("outgrow");
  const Repeats again = repeats_in(record, data, work);
  if (data.reads) evidence.repeated_bytes = again.bytes;
  if (trial.role != Role::kMeasured && !trial.is_compared && !work.server_warm) return;
  const bool writes = data.writes && !work.unflushed;
  const bool repeats =
      evidence.repeated_bytes > kColdEnough * work.read_bytes || (data.reads && work.draws_places);
  if (repeats)
    evidence.after = sample_residency(set.session(), data, places_for(trial, kPlacesAfter));
  if (const double part = again.data_of_their_hosts; part > 0)
    evidence.after.held.high = std::min(1.0, evidence.after.held.high * data.bytes() / part);
  if (writes && ballast != nullptr)
    evidence.drain =
        push_out(*ballast, set, trial, data, places_for(trial, kPlacesAfter), evidence.written);
  if (writes && !evidence.drain && !data.object_bytes &&
      (ballast != nullptr || data.bytes() >= kLeastSampledWriteBytes))
    evidence.written = sample_residency(set.session(), data, places_for(trial, kPlacesAfter));
}

ShareBounds bound_hidden_cache(pb::Measurement& figure, const FileWork& work, bool of_writes) {
  const CacheEvidence& seen = work.hidden;
  const Residency& sample = of_writes ? seen.written : seen.before;
  if (sample.places > 0) {
    figure.mutable_evidence()->insert({{"sampled_places", sample.places},
                                       {"first_touch_ns", sample.first_ns},
                                       {"second_touch_ns", sample.again_ns}});
  }
  if (of_writes) {
    // What a cache holds may be on the disks too, so there is no lower bound. Of a file that was
    // written several times, only the last is known to have arrived.
    double held = sample.held.high;
    if (seen.stated_cache_bytes > 0 && sample.held.low <= seen.stated_cache_bytes / seen.set_bytes)
      held = std::min(held, seen.stated_cache_bytes / seen.set_bytes);
    if (!seen.drain)
      return {0, 1 - ((1 - held) * std::min(1.0, seen.set_bytes / work.written_bytes))};
    // Only a figure of writes alone is given the time that the disks took.
    const bool hides_time = work.read_bytes > 0 && lasting_seconds(figure, *seen.drain);
    return {0, hides_time ? 1 : held};
  }
  if (seen.set_bytes == 0) return {};
  const ShareBounds bounds = bound_reads(work);
  if (work.server_warm) return bounds;
  if (bounds.low > kMostCachedShare) {
    add_finding(figure, "sample-hit", {{"least_share", bounds.low}, {"most_share", bounds.high}},
                {}, seen.remedy);
  } else if (sample.held.low > kHeldShareToSay) {
    add_finding(figure, "sample-held",
                {{"least_share", sample.held.low}, {"most_share", sample.held.high}}, {},
                seen.remedy);
  }
  return bounds;
}

std::optional<double> lasting_seconds(const pb::Measurement& figure, const Drain& drain) {
  // A server may leave its disks idle while it takes writes, so their time and the delay overlap.
  constexpr double kMostOverlap = 1.15;
  constexpr double kMostDearerWrites = 1.1;
  if (!figure.has_value() || figure.ops() == 0) return std::nullopt;
  const double taken_s = figure.window_s();
  const double bytes = taken_s * figure.ops_per_s() * figure.bytes() / figure.ops();
  const double least_s =
      drain.is_as_loaded ? std::max(taken_s, bytes / drain.quiet_bytes_per_s) : taken_s;
  double seconds = taken_s + (drain.delay_s > kLeastDelayShare * taken_s ? drain.delay_s : 0);
  // Unless these writes are dearer than reading as much, that is all the disks needed for them.
  if (drain.is_as_loaded &&
      drain.delay_s <= kMostOverlap * std::min(bytes, drain.cache_bytes) / drain.quiet_bytes_per_s)
    seconds = std::min(seconds, kMostDearerWrites * least_s);
  seconds = std::max(seconds, least_s);
  return seconds > (1 + kLeastDelayShare) * taken_s ? std::optional(seconds) : std::nullopt;
}
}  // namespace lockstep
