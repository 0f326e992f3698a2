#include "controller/storage/ballast.h"

#include <fmt/format.h>

#include <cmath>
#include <numeric>

#include "common/file_job.h"
#include "common/random.h"
#include "common/scratch_names.h"
#include "common/statistics.h"
#include "controller/analysis/measure.h"
#include "controller/search/search.h"
#include "controller/storage/object_rules.h"
#include "controller/storage/space.h"

namespace lockstep {
namespace {

constexpr double kFirstRoundBytes = 32.0 * kMiB;
// A sample of less would itself fetch most of it.
constexpr double kFirstRoundOfObjects = 256.0 * kMiB;
constexpr double kGrowth = 1.3;
// In caches: one to push the rest out, more for what a cache keeps of it, and the end to compare
// with.
constexpr double kCachesOfBallast = 1.85;
constexpr double kLeastBallastBytes = 64.0 * kMiB;
// Stretches of its reading by which the rest is out, and before many workers have finished.
constexpr std::array<std::pair<double, double>, 3> kQuietShares = {
    {{0.66, 0.84}, {0.72, 0.9}, {0.78, 0.96}}};
// With less for each, stopping the others would leave most workers with nothing.
constexpr double kLeastStonewallMib = 8;
// A reading that was held up by more than this share of its time met writes.
constexpr double kDisturbedShare = 0.05;
// A cache is many times as fast as the disks behind it, or else it matters little.
constexpr double kTellingSpeedUp = 2.5;
constexpr double kUsualShareOfSpace = 0.25;
// The rest is for reading it.
constexpr double kWritingShareOfBudget = 0.55;
// A cache holds on to what is read often, so each round has only a glance.
constexpr uint32_t kPlacesInAGlance = 8;
constexpr uint32_t kPlacesInAll = 96;
constexpr double kHeldShareOnceFull = 0.8;
// Enough in flight to keep a server's disks busy over a long path.
constexpr uint64_t kRequestsOfAHost = 4;
constexpr uint64_t kRequestsOfALoneHostOverAUrl = 8;
constexpr uint64_t kMostWorkers = 64;

// What all of a run's ballasts have taken.
struct Spending {
  Nanos time{0};
  double held_bytes = 0;
  bool is_announced = false;
  std::map<std::pair<size_t, std::string>, std::shared_ptr<Ballast>> ballasts;
};

// Charges the budget for as long as it lives.
class Charge {
 public:
  explicit Charge(Session& session) : session_(session), began_(session.now()) {}
  Charge(const Charge&) = delete;
  Charge& operator=(const Charge&) = delete;
  ~Charge() { session_.state_of_run<Spending>().time += session_.now() - began_; }

 private:
  Session& session_;
  Instant began_;
};

// When that share of a phase's bytes had been moved.
double seconds_until(const pb::Timeline& timeline, double share) {
  double left = share * std::reduce(timeline.values().begin(), timeline.values().end());
  double steps = 0;
  for (const double rate : timeline.values()) {
    if (rate >= left && rate > 0) return (steps + (left / rate)) * timeline.step_s();
    left -= rate;
    ++steps;
  }
  return steps * timeline.step_s();
}

}  // namespace

Ballast::Ballast(Session& session, const Setup& setup, TargetSurvey survey, double set_bytes)
    : session_(session),
      asked_(setup.settings),
      setup_{Settings(setup.settings.options()), setup.clients},
      survey_(std::move(survey)),
      scratch_(session, setup_, false) {
  const bool is_mounted = setup_.target_kind().is_mounted;
  for (Client& client : setup_.clients) {
    client.threads = std::min(
        is_mounted ? std::max(client.threads * depth_of(asked_), kRequestsOfAHost) : client.threads,
        kMostWorkers);
  }
  const uint64_t requests =
      setup_.clients.size() == 1 ? kRequestsOfALoneHostOverAUrl : kRequestsOfAHost;
  const uint64_t threads = setup_.clients[0].threads;
  if (!is_mounted)
    depth_ = std::clamp(depth_of(asked_), (requests + threads - 1) / threads, kMostWorkers);
  const double free_bytes =
      room_per_worker(survey_, setup_.clients).bytes * static_cast<double>(setup_.workers());
  const double usable = std::max(0.0, (kUsableShareOfSpace * free_bytes) - set_bytes);
  most_bytes_ =
      std::min(usable, asked_.given("max-size") ? static_cast<double>(asked_.number("max-size"))
                       : setup_.target_kind().holds_objects ? kUsualObjectBytes
                                                            : kUsualShareOfSpace * free_bytes);
}

std::shared_ptr<Ballast>& Ballast::of(Session& session, const std::string& target_label) {
  return session.state_of_run<Spending>().ballasts[{session.part().number, target_label}];
}

double Ballast::bytes() const {
  double all = 0;
  for (const File& file : files_) all += static_cast<double>(file.bytes);
  return all;
}

double Ballast::seconds_left(double share_of_budget) const {
  return (share_of_budget * to_seconds(asked_.duration("budget"))) -
         to_seconds(session_.state_of_run<Spending>().time);
}

TrialData Ballast::data() const {
  TrialData data;
  if (setup_.target_kind().holds_objects) data.object_bytes = kUsualPartBytes;
  for (const File& file : files_) data.add_extent(file.host, file.place, file.bytes);
  return data;
}

OutgrownCache Ballast::outgrow() {
  if (found_) return *found_;
  found_.emplace();
  // The budget is the whole run's.
  if (!std::exchange(session_.state_of_run<Spending>().is_announced, true)) {
    session_.announce(
        fmt::format("A cache behind {} cannot be emptied, so Lockstep writes more data than it can "
                    "hold. That takes at most {} (--budget) and {} (--max-size).",
                    setup_.clients[0].target, format_duration(asked_.duration("budget")),
                    format_bytes(most_bytes_)));
  }
  try {
    find_the_edge();
  } catch (const RunAborted&) {
    if (writing_s_ > 0) {
      session_.note(fmt::format(
          "Before the run ended, {} were written at {} to outgrow the cache. {}",
          format_bytes(bytes()), format_value(bytes() / writing_s_, "B/s"),
          found_->cache_bytes > 0 ? "It holds about " + format_bytes(found_->cache_bytes) + "."
                                  : "Its end had not been found, so that may be its own rate."));
    }
    throw;
  }
  if (!found_->is_outgrown) {
    say_why_it_ended();
    // It can push nothing out, so the set may have its space.
    release();
  }
  found_->room_bytes = std::max(most_bytes_ - bytes(), 0.0);
  return *found_;
}

void Ballast::find_the_edge() {
  scratch_.make();
  for (const Client& client : setup_.clients) {
    for (uint64_t worker = 1; worker <= client.threads; ++worker) {
      pb::DiskFile& place = files_.emplace_back(client.host).place;
      place.set_target(client.target);
      place.set_scratch(scratch_.of(client.host));
      place.set_name(fmt::format("{}data.{}.{}", kOwnPrefix, client.host + 1, worker));
      place.set_id(random_word() << 24);
    }
  }
  auto cache_bytes = static_cast<double>(asked_.number("server-cache"));
  const bool holds_objects = setup_.target_kind().holds_objects;
  double fetched_bytes = 0;
  for (bool is_known = cache_bytes > 0; !is_known;) {
    if (!grow_to(
            std::max(holds_objects ? kFirstRoundOfObjects : kFirstRoundBytes, bytes() * kGrowth)))
      return;
    const Charge charge(session_);
    const Residency glance = sample_residency(session_, data(), kPlacesInAGlance);
    if (glance.places == 0) return;
    if (glance.estimate > kHeldShareOnceFull) continue;
    const Residency sample = sample_residency(session_, data(), kPlacesInAll);
    is_known = sample.held.high < 1 && sample.estimate <= kHeldShareOnceFull;
    if (holds_objects)
      fetched_bytes +=
          (share_touched_by(glance, data()) + share_touched_by(sample, data())) * bytes();
    cache_bytes = std::max(0.0, (sample.estimate * bytes()) - fetched_bytes);
  }
  found_->cache_bytes = cache_bytes;
  if (!grow_to(std::max(kCachesOfBallast * cache_bytes, kLeastBallastBytes))) return;
  // This also leaves the server with nothing to write.
  if (const std::optional<Reading> reading = read_until_cold()) {
    // Writing out a whole cache meanwhile slows a reading by no more than this.
    constexpr double kMostQuietShareOfMean = 1.65;
    const double mean = reading->mean_bytes_per_s();
    found_->bytes_per_s = std::min(reading->quiet_bytes_per_s, kMostQuietShareOfMean * mean);
    // The end may have been cached instead, so the guess lies halfway.
    found_->likely_bytes_per_s =
        std::min(found_->bytes_per_s, std::midpoint(1.0, kMostQuietShareOfMean) * mean);
    found_->is_outgrown = true;
  }
}

// A reading that speeds up met writes, or else its end was cached. Only the second happens twice.
std::optional<Ballast::Reading> Ballast::read_until_cold() {
  // A cache that is larger than it seemed serves all of a later reading, and evenly so.
  double slowest_bytes_per_s = HUGE_VAL;
  const auto speeds_up = [&](const std::optional<Reading>& reading) {
    if (!reading) return false;
    if (reading->seconds > 0)
      slowest_bytes_per_s = std::min(slowest_bytes_per_s, reading->mean_bytes_per_s());
    return reading->quiet_bytes_per_s > kTellingSpeedUp * slowest_bytes_per_s;
  };
  const std::string purpose = "reading cold data";
  while (true) {
    std::optional<Reading> reading = read(purpose);
    if (speeds_up(reading) && seconds_left(1) > last_reading_s_) reading = read(purpose);
    if (!speeds_up(reading)) return reading;
    found_->cache_bytes *= kGrowth;
    if (!enlarge()) return std::nullopt;
  }
}

pb::FileJob Ballast::job_for(pb::FileJob::Access access) const {
  const TargetKind& kind = setup_.target_kind();
  pb::FileJob job = plain_job(access, {});
  if (!kind.is_mounted) job.mutable_engine()->set_name(std::string(kind.client));
  job.mutable_engine()->set_depth(depth_);
  return job;
}

bool Ballast::grow_to(double wanted_bytes) {
  Spending& spending = session_.state_of_run<Spending>();
  const auto workers = static_cast<double>(files_.size());
  // A slow host writes less, since the first worker to finish stops the others.
  while (bytes() < wanted_bytes) {
    const double time_s = seconds_left(kWritingShareOfBudget);
    const double each_mib =
        std::min(std::ceil((wanted_bytes - bytes()) / workers / kMiB),
                 std::floor((most_bytes_ - spending.held_bytes) / workers / kMiB));
    if (time_s < 0.01 || each_mib < 1) return false;
    const Charge charge(session_);
    pb::FileJob common = job_for(pb::FileJob::WRITE);
    common.mutable_files()->set_size(static_cast<uint64_t>(each_mib) * kMiB);
    if (setup_.target_kind().holds_objects)
      common.mutable_source()->set_block(std::min(common.files().size(), kUsualPartBytes));
    common.mutable_files()->set_fresh(writing_s_ == 0);
    common.mutable_source()->set_most_bytes(common.files().size());
    common.mutable_durability()->set_flush(true);
    std::map<size_t, pb::FileJob> jobs;
    for (const size_t host : session_.live_hosts(setup_.clients.size())) jobs[host] = common;
    for (const File& file : files_) {
      if (jobs.contains(file.host))
        (*jobs[file.host].mutable_files()->add_list() = file.place).set_offset(file.bytes);
    }
    Group group{.test = "disk.write",
                .jobs = assignments_of(jobs),
                .duration = from_seconds(time_s),
                .stonewall = each_mib >= kLeastStonewallMib};
    group.leave_unmeasured(fmt::format("outgrowing the cache: {} so far", format_bytes(bytes())));
    const GroupRecord record = session_.run(group);
    const double before = bytes();
    for (const HostRecord& host : record.hosts) {
      const auto first = std::ranges::find(files_, host.host, &File::host);
      for (const pb::Track& track : host.record.lanes(0).tracks()) {
        if (!track.log_bytes().empty()) first[track.worker()].bytes += *track.log_bytes().rbegin();
      }
    }
    spending.held_bytes += bytes() - before;
    if (bytes() == before || !record.lost_hosts.empty()) return false;
    writing_s_ += measure(group, record, {.overall_headline = true}).window_s();
  }
  return true;
}

std::optional<Ballast::Reading> Ballast::read(const std::string& purpose) {
  const Charge charge(session_);
  pb::FileJob common = job_for(pb::FileJob::READ);
  common.mutable_files()->set_evict(true);
  common.mutable_engine()->set_direct(
      survey_.all_of([](const auto& facts) { return facts.direct_block() > 0; }));
  const std::vector<size_t> live = session_.live_hosts();
  std::map<size_t, pb::FileJob> jobs;
  for (const File& file : files_) {
    if (file.bytes == 0 || !std::ranges::binary_search(live, file.host)) continue;
    pb::FileJob::Files& files = *jobs.try_emplace(file.host, common).first->second.mutable_files();
    *files.add_list() = file.place;
    files.add_sizes(file.bytes);
    files.set_size(std::max(files.size(), file.bytes));
  }
  if (jobs.empty()) return std::nullopt;
  Group group{.test = "disk.read", .jobs = assignments_of(jobs), .stonewall = false};
  group.leave_unmeasured(purpose);
  const pb::Measurement reading = measure(group, session_.run(group), {.overall_headline = true});
  if (!reading.has_value()) return std::nullopt;
  last_reading_s_ = reading.window_s();
  const auto seconds_at = [&](double share) { return seconds_until(reading.timeline(), share); };
  if (reading.timeline().values().empty()) return Reading{.quiet_bytes_per_s = reading.value()};
  std::vector<double> rates;
  rates.reserve(kQuietShares.size());
  for (const auto& [from, to] : kQuietShares)
    rates.push_back((to - from) * reading.bytes() / (seconds_at(to) - seconds_at(from)));
  const double busy_share = kQuietShares[0].second;
  Reading busy{.bytes = busy_share * reading.bytes(), .seconds = seconds_at(busy_share)};
  // The mean is a little higher where the start was cached, and far higher where quick hosts ended
  // early.
  constexpr double kLeastQuietShareOfMean = 0.88;
  const double mean = busy.mean_bytes_per_s();
  busy.quiet_bytes_per_s = median(rates) < kLeastQuietShareOfMean * mean ? mean : median(rates);
  return busy;
}

std::optional<Drain> Ballast::displace(double share_of_budget, const Setup& test,
                                       bool after_writes) {
  if (!found_ || !found_->is_outgrown) return std::nullopt;
  if (seconds_left(share_of_budget) < last_reading_s_) {
    if (share_of_budget == 1) say_why_it_ended();
    return std::nullopt;
  }
  const std::string purpose = "pushing the files out of the cache";
  const std::optional<Reading> first = read(purpose);
  if (!first) return std::nullopt;
  is_disturbed = false;
  Drain drain{.quiet_bytes_per_s = first->quiet_bytes_per_s,
              .delay_s = first->delay_s(),
              // Objects are read here in smaller requests than a test writes.
              .is_as_loaded = !setup_.target_kind().holds_objects &&
                              files_.size() * depth_ >= test.workers() * depth_of(test.settings),
              .cache_bytes = found_->cache_bytes};
  // Writes that held a reading up may have outlasted it, and then its end was not quiet either.
  constexpr size_t kMostReadings = 3;
  std::vector<Reading> readings = {*first};
  const auto is_held_up = [](const Reading& reading) {
    return reading.delay_s() > kDisturbedShare * reading.seconds;
  };
  while (after_writes && readings.size() < kMostReadings && is_held_up(readings.back()) &&
         seconds_left(share_of_budget) >= last_reading_s_) {
    const std::optional<Reading> next = read(purpose);
    if (!next) break;
    // A reading whose end was cached seems held up too, but then the next one seems so no less.
    const double recovered_s = std::max(0.0, readings.back().seconds - next->seconds);
    drain.quiet_bytes_per_s = next->delay_s() <= recovered_s
                                  ? next->quiet_bytes_per_s
                                  : next->bytes / (next->seconds - recovered_s);
    readings.push_back(*next);
    drain.delay_s = 0;
    for (const Reading& reading : readings)
      drain.delay_s += reading.delay_at(drain.quiet_bytes_per_s);
    if (recovered_s <= kDisturbedShare * next->seconds) break;
  }
  return drain;
}

bool Ballast::enlarge() { return grow_to(kGrowth * bytes()); }

void Ballast::say_why_it_ended() {
  if (std::exchange(has_said_why_, true)) return;
  const double wanted_bytes = std::max(4 * bytes(), 2 * kCachesOfBallast * found_->cache_bytes);
  const bool lacks_space = most_bytes_ - session_.state_of_run<Spending>().held_bytes <
                           static_cast<double>(files_.size() * kMiB);
  const auto minutes = static_cast<int>(std::ceil(4 * to_seconds(asked_.duration("budget")) / 60));
  std::vector<std::string> words;
  std::ranges::transform(session_.command_line(), std::back_inserter(words), shell_quote);
  words.push_back(fmt::format("--budget {}m", minutes));
  if (wanted_bytes > most_bytes_)
    words.push_back(fmt::format("--max-size {:.0f}m", std::ceil(wanted_bytes / kMiB)));
  session_.note_on_figures(fmt::format(
      "The {} for outgrowing the cache ran out {}, so any figure that is not proven may be the "
      "cache's. To settle it, observe the server with --observe, or run: {}",
      lacks_space ? "space" : "time",
      bytes() > 0 ? "after " + format_bytes(bytes()) : "before this test", join(words, " ")));
}

void Ballast::release() {
  session_.state_of_run<Spending>().held_bytes -= bytes();
  files_.clear();
  scratch_.release();
}

}  // namespace lockstep
