#include "controller/families/disk/size_search.h"

#include <fmt/format.h>

#include <cmath>

#include "controller/analysis/figure_facts.h"
#include "controller/analysis/measure.h"
#include "controller/families/disk/disk_bench.h"

namespace lockstep {
namespace {

// The rest is left for the file system's own needs, and for its other users.
constexpr double kUsableShareOfSpace = 0.8;

// In whole blocks, and whole MiB where that is more.
uint64_t round_size(double size, const DiskSetup& setup) {
  const uint64_t files = files_per_worker(setup.job);
  const bool large = size >= static_cast<double>(8 * kMiB * files) && kMiB % setup.block() == 0;
  const uint64_t unit = (large ? kMiB : setup.block()) * files;
  return std::max<uint64_t>(1, static_cast<uint64_t>(size) / unit) * unit;
}

// The rate of warm re-reads by size, and whether each still came from the cache.
class CacheCurve {
 public:
  bool fits(DiskBench& bench, uint64_t size) {
    const pb::Measurement trial = bench.probe(disk_test("cachesize"), size, "disk.cachesize");
    rates_[trial.working_set()] = trial.value();
    fastest_ = std::max(fastest_, trial.value());
    // A fast device hides the collapse, and a busy CPU imitates one, so counters decide if they
    // can.
    if (const auto supplied = counter_of(trial, "from_storage_share")) return *supplied < 0.1;
    return trial.value() >= fastest_ / 2;
  }

  void describe(pb::Curve& curve) const {
    curve.set_x_name("working set");
    curve.set_x_unit("B");
    curve.set_y_name("re-read rate");
    curve.set_y_unit("B/s");
    for (const auto& [working_set, rate] : rates_) {
      curve.add_x(working_set);
      curve.add_y(rate);
    }
  }

 private:
  std::map<double, double> rates_;
  double fastest_ = 0;
};

uint64_t largest_cache_trial(const DiskSetup& setup, const TargetSurvey& targets) {
  if (setup.has_size()) return setup.size();
  double most = kUsableShareOfSpace * room_per_worker(targets, setup.clients);
  for (const DiskClient& client : setup.clients) {
    if (!targets.facts.contains(client.host)) continue;
    const auto memory = static_cast<double>(targets.facts.at(client.host).available_memory_bytes());
    most = std::min(most, 1.5 * memory / static_cast<double>(client.threads));
  }
  return round_size(most, setup);
}

pb::Measurement cache_size_result(const Session& session, const DiskSetup& setup, uint64_t size) {
  Params params;
  params.set("block", setup.block()).set("clients", setup.clients.size());
  if (!setup.target_label.empty()) params.set("target", setup.target_label);
  pb::Measurement measurement = blank_measurement({"disk.cachesize", params, Unit::kBytes});
  // Agents on one machine fill one cache.
  std::map<std::string, double> cached;
  const std::vector<size_t> hosts = session.live_hosts(setup.clients.size());
  for (const size_t host : hosts) {
    cached[session.welcome(host).machine_id()] +=
        static_cast<double>(size * setup.clients[host].threads);
  }
  for (const size_t host : hosts) {
    pb::HostFigure& figure = *measurement.add_hosts();
    figure.set_name(session.hosts()[host].name);
    figure.set_value(cached[session.welcome(host).machine_id()]);
    measurement.set_value(std::max(measurement.value(), figure.value()));
  }
  return measurement;
}

}  // namespace

uint64_t find_auto_size(Session& session, DiskSetup setup, const TargetSurvey& targets) {
  const double copies = setup.space_per_worker() / static_cast<double>(setup.size());
  const double most = kUsableShareOfSpace * room_per_worker(targets, setup.clients) / copies;
  // About a hundred operations, so that the first trial is short whatever the block.
  double size = std::min({most, 16.0 * kMiB, 128.0 * static_cast<double>(setup.block())});
  while (true) {
    setup.resize(round_size(size, setup));
    size = static_cast<double>(setup.size());
    DiskBench bench(session, setup, targets);
    double slowest_s = 1e-6;
    double fastest_s = 1e9;
    for (const std::string& name : setup.settings.values("tests")) {
      // It chooses sizes of its own.
      if (name == "cachesize") continue;
      const double seconds =
          bench.probe(disk_test(name), setup.size(), "finding a size").window_s();
      slowest_s = std::max(slowest_s, seconds);
      fastest_s = std::min(fastest_s, seconds);
    }
    bench.release();
    if (slowest_s >= 1.5 || size * 2 > most) {
      // Centres the tests on 9 s, as far as the slowest allows.
      const double growth = std::min(9 / std::sqrt(slowest_s * fastest_s), 12 / slowest_s);
      if (size * growth > most) session.note("--size auto was limited by the free space.");
      return round_size(std::min(size * growth, most), setup);
    }
    size = std::min(most, size * std::clamp(2.5 / slowest_s, 2.0, 16.0));
  }
}

pb::Measurement measure_cache_size(Session& session, DiskSetup setup, const TargetSurvey& targets) {
  if (std::ranges::any_of(targets.facts,
                          [](const auto& host) { return host.second.in_memory(); })) {
    throw bad_input("cachesize needs a target on storage, and this one is in memory; give another");
  }
  const uint64_t most = largest_cache_trial(setup, targets);
  CacheCurve curve;
  uint64_t fitting = 0;
  std::optional<uint64_t> too_large;
  for (uint64_t size = std::min(most, round_size(8.0 * kMiB, setup)); fitting < most && !too_large;
       size = std::min(most, size * 2)) {
    setup.resize(size);
    DiskBench bench(session, setup, targets);
    if (curve.fits(bench, size)) {
      fitting = size;
    } else {
      too_large = size;
      // Four halvings place the edge within 6%, using the start of the files that are there.
      for (int halving = 0; halving < 4; ++halving) {
        const uint64_t middle = round_size(static_cast<double>(fitting + *too_large) / 2, setup);
        (curve.fits(bench, middle) ? fitting : *too_large) = middle;
      }
    }
    bench.release();
  }
  pb::Measurement measurement = cache_size_result(session, setup, fitting);
  curve.describe(*measurement.mutable_curve());
  measurement.set_working_set(static_cast<double>(setup.size() * setup.workers()));
  if (!too_large) {
    measurement.add_notes("the largest size tried still fitted, so the cache is at least this");
  }
  return measurement;
}

}  // namespace lockstep
