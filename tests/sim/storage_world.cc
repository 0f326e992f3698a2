#include "tests/sim/storage_world.h"

#include <algorithm>
#include <numeric>

#include "controller/frontends/plan_file/plan_file.h"
#include "controller/run/expand_plan.h"
#include "controller/run/run_plan.h"
#include "proto/named_file.pb.h"
#include "proto/nfs.pb.h"
#include "proto/target.pb.h"
#include "proto/tree.pb.h"
#include "proto/witness.pb.h"
#include "tests/sim/scripted_fleet.h"

namespace lockstep::sim {
namespace {

pb::TargetFacts facts_of(const FilerTruth& truth, size_t host) {
  pb::TargetFacts facts;
  facts.set_file_system("nfs4");
  facts.set_space_id("filer");
  facts.set_available_bytes(truth.free_bytes);
  facts.set_available_memory_bytes(16 * kGiB);
  facts.set_direct_block(1);
  facts.set_has_hidden_cache(true);
  facts.set_page_bytes(4 * kKiB);
  facts.mutable_mount()->set_network(true);
  facts.mutable_mount()->set_source("filer:/export");
  facts.mutable_mount()->set_mount_id(std::to_string(host));
  return facts;
}

template <typename Query>
pb::FoundFiles find_files(const Query& query, const std::map<std::string, uint64_t>& sizes) {
  pb::FoundFiles found;
  for (const pb::FilePlace& place : query.files()) {
    pb::FoundFiles::File& file = *found.add_files();
    if (!sizes.contains(place.path())) continue;
    file.set_kind(pb::FoundFiles::File::OURS);
    file.set_size(sizes.at(place.path()));
    file.set_identity(file_named(place.path()));
  }
  return found;
}

}  // namespace

pb::Result StorageWorld::run(const std::string& plan) {
  static const Options kOptions = run_options();
  Settings flags(kOptions);
  flags.arguments = {"plan", "/filer"};
  const FleetSpec fleet{.launch = FleetSpec::Launch::kAlreadyRunning,
                        .hosts = simulated_hosts(truth_.clients)};
  ExpandedPlan expanded = expand_plan(read_plan_text(plan, flags).spec, {}, &fleet);
  // These agents have no network test.
  for (Batch& batch : expanded.agenda) batch.parts[0].bare_network = nullptr;
  const Watchers truth_keeper{.on_record = [&](const Group& group, const GroupRecord&) {
    cached_shares_[group.test].push_back(last_hit_bytes_ / std::max(last_read_bytes_, 1.0));
  }};
  pb::Result result =
      result_of(*this, expanded.fleet.hosts, expanded.agenda, expanded.timing, truth_keeper);
  judge_all(expanded.checks, result);
  return result;
}

Any StorageWorld::answer(size_t host, const Any& query) {
  if (query.Is<pb::InspectTarget>()) return pack(facts_of(truth_, host));
  if (query.Is<pb::SamplePlaces>()) return pack(sample(host, unpack<pb::SamplePlaces>(query)));
  if (query.Is<pb::EvictFiles>()) {
    pb::Evicted evicted;
    evicted.set_found(1);
    if (host == truth_.clients) filer_.empty_cache();
    return pack(evicted);
  }
  if (query.Is<pb::TreeLabel>()) return pack(pb::TreeStock());
  if (query.Is<pb::MakeScratch>()) scratches_.insert(unpack<pb::MakeScratch>(query).name());
  if (query.Is<pb::RemoveScratch>()) scratches_.erase(unpack<pb::RemoveScratch>(query).name());
  if (query.Is<pb::FindScratch>()) {
    pb::ScratchSightings seen;
    const auto sought = unpack<pb::FindScratch>(query);
    for (const std::string& name : sought.names())
      seen.add_sightings(scratches_.contains(name) ? pb::ScratchSightings::SEEN
                                                   : pb::ScratchSightings::ABSENT);
    return pack(seen);
  }
  if (query.Is<pb::FindFiles>())
    return pack(find_files(unpack<pb::FindFiles>(query), named_file_bytes_));
  if (query.Is<pb::MakeFiles>()) {
    const auto wanted = unpack<pb::MakeFiles>(query);
    for (const pb::FilePlace& place : wanted.files())
      named_file_bytes_.try_emplace(place.path(), 0);
    return pack(find_files(wanted, named_file_bytes_));
  }
  return {};
}

pb::PlaceTimes StorageWorld::sample(size_t host, const pb::SamplePlaces& query) {
  // These entries have no cells of their own.
  if (!query.paths().empty()) return {};
  pb::FileJob extents;
  extents.mutable_source()->set_block(kEntryBytes);
  *extents.mutable_files()->mutable_list() = query.files();
  *extents.mutable_files()->mutable_sizes() = query.sizes();
  pb::TreeJob tree = query.tree();
  tree.set_operation(pb::TreeJob::READ);
  tree.set_workers(tree.stock().shares_size());
  const std::vector<Load> files = loads_of(query.has_tree() ? pack(tree) : pack(extents), false);
  std::vector<double> sizes;
  std::ranges::transform(files, std::back_inserter(sizes),
                         [](const Load& file) { return static_cast<double>(file.ops); });
  std::discrete_distribution<size_t> by_size(sizes.begin(), sizes.end());
  pb::PlaceTimes times;
  for (uint32_t place = 0; place < std::max(query.places(), 24U); ++place) {
    const Load& file = files[by_size(random_)];
    const uint64_t byte = (file.first_op + (random_() % file.ops)) * file.block;
    const Nanos first = filer_.touch(host, !filer_.holds({file.file, byte / Filer::kCellBytes}));
    const Nanos again = filer_.touch(host, false);
    if (place < query.places()) times.add_first_ns(static_cast<double>(first.count()));
    times.add_again_ns(static_cast<double>(again.count()));
    // The hosts sample at the same time.
    now_ += (first + again) / static_cast<int64_t>(truth_.clients);
  }
  return times;
}

void StorageWorld::send(size_t host, const pb::Command& command) {
  if (command.has_hello()) {
    report_from(host).mutable_welcome()->set_machine_id(std::to_string(host));
  } else if (command.has_ping()) {
    pb::Pong& pong = *report_from(host).mutable_pong();
    pong.set_token(command.ping().token());
    pong.set_now_at_ns(to_ns(now_));
  } else if (command.has_query()) {
    *report_from(host).mutable_answer() = answer(host, command.query());
  } else if (command.has_prepare()) {
    last_hit_bytes_ = last_read_bytes_ = phase_bytes_ = 0;
    disk_bytes_before_ = filer_.disk_moved_bytes();
    for (const pb::Group& group : command.prepare().groups())
      pools_.push_back({host, group, Nanos(command.prepare().interval_ns())});
    report_from(host).mutable_ready();
  } else if (command.has_start()) {
    start(host, instant_from_ns(command.start().start_at_ns()));
  } else if (command.has_stop()) {
    for (Pool& pool : pools_) {
      if (pool.host != host || (command.stop().only_stonewalls() && !pool.group.stonewall()))
        continue;
      for (StorageWorker& worker : pool.workers) worker.stop(std::max(now_, pool.start));
      report_on(pool);
    }
  } else if (command.has_collect()) {
    pb::Records& records = *report_from(host).mutable_records();
    for (Pool& pool : pools_) {
      if (pool.host == host)
        *records.add_groups() = host == truth_.clients ? observe(pool) : collect(pool);
    }
    drop(host);
  } else if (command.has_end()) {
    drop(host);
    report_from(host).mutable_ended();
  }
}

void StorageWorld::drop(size_t host) {
  pools_.remove_if([&](const Pool& pool) { return pool.host == host; });
}

void StorageWorld::start(size_t host, Instant at) {
  for (Pool& pool : pools_) {
    if (pool.host != host) continue;
    const Nanos duration(pool.group.duration_ns());
    pool.start = at;
    if (host == truth_.clients) {
      report_from(host).mutable_stopped();
      continue;
    }
    pool.is_running = true;
    for (const Load& load : loads_of(pool.group.job(), duration > 0ns))
      pool.workers.emplace_back(host, load, at, duration);
  }
}

std::optional<LinkEvent> StorageWorld::next(Instant deadline) {
  if (events_.empty()) advance(deadline);
  if (events_.empty()) return std::nullopt;
  LinkEvent event = std::move(events_.front());
  events_.pop_front();
  return event;
}

Instant StorageWorld::Pool::interval_ends() const {
  return interval > 0ns && is_running ? start + (interval * (intervals_sent + 1)) : Instant::max();
}

// Until the deadline, or until there is something to report: an interval's end, or a worker's.
void StorageWorld::advance(Instant deadline) {
  using Due = std::pair<Instant, size_t>;
  std::vector<StorageWorker*> workers;
  std::set<Due> queue;
  Instant until = std::max(deadline, now_);
  for (Pool& pool : pools_) {
    until = std::min(until, pool.interval_ends());
    for (StorageWorker& worker : pool.workers) {
      if (!worker.is_running()) continue;
      queue.emplace(worker.due(), workers.size());
      workers.push_back(&worker);
    }
  }
  while (!queue.empty() && queue.begin()->first <= until) {
    const auto [due, place] = queue.extract(queue.begin()).value();
    workers[place]->step(filer_);
    if (workers[place]->is_running()) {
      queue.emplace(workers[place]->due(), place);
    } else {
      until = due;
    }
  }
  now_ = until;
  for (Pool& pool : pools_) report_on(pool);
}

void StorageWorld::report_on(Pool& pool) {
  if (!pool.is_running) return;
  const size_t at_work = std::ranges::count_if(pool.workers, &StorageWorker::is_running);
  if (pool.interval > 0ns && (at_work == 0 || now_ >= pool.interval_ends()))
    send_interval(pool, at_work == 0);
  report_from(pool.host).mutable_progress()->set_now_at_ns(to_ns(now_));
  const bool finishes = pool.group.stonewall() ? at_work < pool.workers.size() : at_work == 0;
  if (finishes && !std::exchange(pool.has_finished, true))
    report_from(pool.host).mutable_finished();
  pool.is_running = at_work > 0;
  phase_ended_ = now_;
  if (std::ranges::none_of(
          pools_, [&](const Pool& other) { return other.host == pool.host && other.is_running; }))
    report_from(pool.host).mutable_stopped();
}

void StorageWorld::send_interval(Pool& pool, bool is_last) {
  pb::Interval& interval = *report_from(pool.host).mutable_interval();
  interval.set_group_id(pool.group.id());
  interval.set_length_ns((now_ - pool.interval_ends() + pool.interval).count());
  interval.set_index(pool.intervals_sent++);
  interval.set_last(is_last);
  Latencies latencies;
  for (StorageWorker& worker : pool.workers) worker.take_operations(now_, latencies);
  pb::Interval::Work& work = *interval.add_work();
  for (const auto& [latency, count] : latencies) work.set_ops(work.ops() + count);
  work.set_bytes(pool.workers.at(0).bytes_of(work.ops()));
  work.set_latency_scale(1);
  *work.mutable_latency() = histogram_of(latencies);
}

void StorageWorld::add_signals(const Pool& pool, pb::Record& record) const {
  const double rate = static_cast<double>(record.read_bytes() + record.written_bytes()) /
                      std::max(to_seconds(phase_ended_ - pool.start), 1e-9);
  const pb::Histogram& latency = record.lanes(0).latency();
  auto& signals = *record.mutable_signals();
  signals["round_trip_ns"] = static_cast<double>(truth_.round_trip.count());
  signals["rpc_call_ns"] =
      static_cast<double>(latency.sum()) /
      std::max(1.0, std::reduce(latency.counts().begin(), latency.counts().end(), 0.0));
  if (truth_.links_are_known) {
    signals["link_bytes_per_s"] = truth_.link_of(pool.host);
    signals["link_share"] = rate / truth_.link_of(pool.host);
  }
  if (truth_.cpu_quota_bytes_per_s > 0 && rate > 0.9 * truth_.cpu_quota_bytes_per_s)
    signals["cpu_throttled_share"] = 1;
}

// The clients' records have been collected.
pb::Record StorageWorld::observe(const Pool& pool) const {
  const double seconds = std::max(to_seconds(phase_ended_ - pool.start), 1e-9);
  const double moved = filer_.disk_moved_bytes() - disk_bytes_before_;
  pb::Record record;
  (*record.mutable_method())["observed_disks"] = "the target's";
  pb::Counter& counter = *record.add_counters();
  counter.set_name(phase_writes_ ? "observed_disk_written_bytes" : "observed_disk_read_bytes");
  counter.set_value(moved);
  auto& signals = *record.mutable_signals();
  signals["device_busy_share"] = std::min(1.0, moved / truth_.disk_bytes_per_s / seconds);
  signals["device_request_bytes"] = phase_block_;
  if (truth_.links_are_known && truth_.server_link_bytes_per_s > 0) {
    signals["link_bytes_per_s"] = truth_.server_link_bytes_per_s;
    signals["link_share"] = phase_bytes_ / seconds / truth_.server_link_bytes_per_s;
  }
  return record;
}

pb::Record StorageWorld::collect(Pool& pool) {
  pb::Record record;
  pb::Lane& lane = *record.add_lanes();
  Latencies latencies;
  uint64_t calls = 0;
  std::vector<uint64_t> ops;
  for (StorageWorker& worker : pool.workers) {
    (*lane.add_tracks() = worker.track()).set_worker(ops.size());
    for (const auto& [latency, count] : worker.latencies()) latencies[latency] += count;
    calls += worker.ops();
    last_hit_bytes_ += worker.hit_bytes();
    last_read_bytes_ += static_cast<double>(worker.bytes_of(worker.ops()));
    now_ = worker.complete(filer_, now_);
    ops.push_back(worker.ops());
  }
  *lane.mutable_latency() = histogram_of(latencies);
  lane.set_latency_scale(1);
  const StorageWorker& any = pool.workers.at(0);
  const uint64_t bytes = any.bytes_of(calls);
  any.load().writes ? record.set_written_bytes(bytes) : record.set_read_bytes(bytes);
  for (const auto& [name, value] :
       {std::pair("server_read_bytes", record.read_bytes()),
        std::pair("server_written_bytes", record.written_bytes()), std::pair("rpc_calls", calls)}) {
    pb::Counter& counter = *record.add_counters();
    counter.set_name(name);
    counter.set_value(any.load().from_own_cache ? 0 : static_cast<double>(value));
  }
  if (pb::FileJob job; any.load().writes && pool.group.job().UnpackTo(&job)) {
    for (int i = 0; i < job.files().sizes_size(); ++i) {
      uint64_t& size = named_file_bytes_[path_of(job.files().list(i))];
      size = std::max(size, job.files().sizes(i));
    }
  }
  phase_bytes_ += static_cast<double>(bytes);
  phase_block_ = static_cast<double>(any.load().block);
  phase_writes_ = any.load().writes;
  add_signals(pool, record);
  *record.mutable_detail() = detail_of(pool.group.job(), ops);
  return record;
}

}  // namespace lockstep::sim
