#include "controller/families/disk/cache_edge.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/statistics.h"
#include "controller/analysis/findings.h"
#include "controller/families/disk/disk_bench.h"
#include "controller/session/repeated.h"

namespace lockstep {
namespace {

// All workers together. It fits any cache worth finding.
constexpr uint64_t kFirstSetBytes = 16 * kMiB;
constexpr double kShareOfSpaceToFill = 0.8;
// A rate this far below the cache's is beyond it, and two this close have settled.
constexpr double kDroppedShare = 0.6;
constexpr double kSettledShare = 0.9;
// A shorter reading is mostly chance.
constexpr Nanos kShortestReading = 300ms;
// They place the cache's size within a quarter.
constexpr int kHalvings = 2;

using Figures = std::vector<pb::Measurement>;

class EdgeSearch {
 public:
  EdgeSearch(Session& session, DiskSetup setup, const TargetSurvey& targets)
      : session_(session), setup_(std::move(setup)), targets_(targets) {
    for (const std::string& name : setup_.settings.values("tests")) {
      tests_.push_back(&disk_test(name));
    }
    guide_ = *std::ranges::find(tests_, pb::FileJob::READ, &DiskTest::access);
  }

  void run() {
    const uint64_t most = largest_size();
    uint64_t size =
        setup_.has_size() ? setup_.size() : whole_blocks(kFirstSetBytes / setup_.workers());
    Figures figures;
    for (size = std::min(size, most);; size = std::min(2 * size, most)) {
      setup_.resize(size);
      bench_.emplace(session_, setup_, targets_);
      figures = run_tests();
      const pb::Measurement& read = guide_among(figures);
      if (!read.has_value()) break;
      learn_from(read);
      if (has_settled() || size == most) break;
      bench_->release();
    }
    publish_repeated(session_, setup_.settings, [&](const Emit& emit) {
      if (figures.empty()) figures = run_tests();
      describe(guide_among(figures));
      for (pb::Measurement& figure : std::exchange(figures, {})) emit(std::move(figure));
    });
    bench_->release();
  }

 private:
  uint64_t whole_blocks(uint64_t size) const {
    const uint64_t unit = setup_.block() * files_per_worker(setup_.job);
    return std::max<uint64_t>(size / unit, 1) * unit;
  }

  uint64_t largest_size() const {
    const double copies = setup_.space_per_worker() / static_cast<double>(setup_.size());
    const double room = kShareOfSpaceToFill * room_per_worker(targets_, setup_.clients) / copies;
    const uint64_t asked = setup_.settings.number("max-size") / setup_.workers();
    return whole_blocks(static_cast<uint64_t>(std::min(room, static_cast<double>(asked))));
  }

  double set_bytes(uint64_t size) const { return static_cast<double>(size * setup_.workers()); }

  Figures run_tests() {
    Figures figures;
    for (const DiskTest* test : tests_) {
      std::ranges::move(bench_->run(*test, true), std::back_inserter(figures));
    }
    return figures;
  }

  pb::Measurement& guide_among(Figures& figures) const {
    return *std::ranges::find(figures, "disk." + guide_->name, &pb::Measurement::test);
  }

  // The rate of the start of each file, which has just been read in `took`.
  double rate_again(uint64_t size, double took_s) {
    const Nanos duration = from_seconds(took_s) < kShortestReading ? kShortestReading : 0ns;
    return bench_->probe(*guide_, size, "finding the cache's edge", duration).value();
  }

  bool is_below_cache(double rate) const {
    return !cached_rates_.empty() && rate < kDroppedShare * median(cached_rates_);
  }

  void learn_from(const pb::Measurement& read) {
    const uint64_t size = setup_.size();
    if (rates_beyond_.empty()) {
      // Some caches take only what has been read.
      const double again = rate_again(size, read.window_s());
      if (!is_below_cache(std::max(again, read.value()))) {
        cached_rates_.push_back(curve_[size] = again);
        fitting_ = size;
        return;
      }
      narrow_down(size);
    }
    rates_beyond_.push_back(curve_[size] = read.value());
  }

  void narrow_down(uint64_t too_large) {
    for (int halving = 0; halving < kHalvings; ++halving) {
      const uint64_t middle = whole_blocks((fitting_ + too_large) / 2);
      const double took_s = bench_->probe(*guide_, middle, "finding the cache's edge").window_s();
      (is_below_cache(curve_[middle] = rate_again(middle, took_s)) ? too_large : fitting_) = middle;
    }
  }

  bool has_settled() const {
    if (rates_beyond_.size() < 2) return false;
    const auto [low, high] = std::minmax(rates_beyond_.back(), rates_beyond_.rbegin()[1]);
    return low >= kSettledShare * high;
  }

  void describe(pb::Measurement& read) const {
    if (!read.has_value()) return;
    pb::Curve& curve = *read.mutable_curve();
    curve.set_x_name("working set");
    curve.set_x_unit("B");
    curve.set_y_name("read rate");
    curve.set_y_unit("B/s");
    for (const auto& [size, rate] : curve_) {
      curve.add_x(set_bytes(size));
      curve.add_y(rate);
    }
    const std::string largest = format_bytes(set_bytes(setup_.size()));
    const std::string remedy = set_bytes(setup_.size() + whole_blocks(1)) >
                                       static_cast<double>(setup_.settings.number("max-size"))
                                   ? "raise --max-size"
                                   : "free some space";
    if (rates_beyond_.empty()) {
      read.add_notes(
          fmt::format("--beyond-cache found no edge up to {}: a cache is larger ({}), "
                      "or none sets the rate",
                      largest, remedy));
      return;
    }
    (*read.mutable_evidence())["cache_bytes"] = set_bytes(fitting_);
    (*read.mutable_evidence())["cache_bytes_per_s"] = median(cached_rates_);
    read.add_notes(fmt::format("a cache of about {} gives {}, and beyond it the rate is {}",
                               format_bytes(set_bytes(fitting_)),
                               format_value(median(cached_rates_), "B/s"),
                               format_value(read.value(), "B/s")));
    if (has_settled()) {
      read.add_marks("beyond-cache");
    } else {
      add_finding(read, "unsteady",
                  fmt::format("the rate had dropped but not yet settled at {}, so a cache may "
                              "still be helping; {}",
                              largest, remedy));
    }
  }

  Session& session_;
  DiskSetup setup_;
  const TargetSurvey& targets_;
  std::vector<const DiskTest*> tests_;
  // The test whose rate steers the search.
  const DiskTest* guide_;
  std::optional<DiskBench> bench_;
  // Sizes are a worker's.
  uint64_t fitting_ = 0;
  std::map<uint64_t, double> curve_;
  std::vector<double> cached_rates_;
  std::vector<double> rates_beyond_;
};

}  // namespace

Options beyond_cache_options() {
  return {{"beyond-cache", Option::Kind::kFlag, "Work",
           "Grow the working set until the read rate drops and settles"},
          {.name = "max-size",
           .kind = Option::Kind::kSize,
           .group = "Work",
           .help = "The largest working set that --beyond-cache tries",
           .fallback = "1t",
           .needs = {"beyond-cache"}}};
}

std::optional<std::string> why_not_beyond_cache(const DiskSetup& setup) {
  const Settings& settings = setup.settings;
  if (!settings.flag("beyond-cache")) return std::nullopt;
  for (const char* other :
       {"keep", "saturate", "rate", "total-rate", "latency-limit", "ops", "io-size"}) {
    if (settings.given(other) && settings.text(other) != "false") {
      return fmt::format("--beyond-cache cannot work with --{}; drop one", other);
    }
  }
  if (setup.auto_size() || !setup.uses_files() || settings.text("cache") != "cold") {
    return "--beyond-cache chooses the size of cold files; drop --size auto, --cache and the null "
           "engine";
  }
  const auto tests = settings.values("tests");
  const auto is_warm = [](const std::string& name) { return disk_test(name).always_warm; };
  const auto reads = [](const std::string& name) {
    return disk_test(name).access == pb::FileJob::READ;
  };
  if (std::ranges::any_of(tests, is_warm) || std::ranges::none_of(tests, reads)) {
    return "--beyond-cache needs a test of cold reads, such as read, and no reread or cachesize";
  }
  return std::nullopt;
}

void run_beyond_cache(Session& session, DiskSetup setup, const TargetSurvey& targets) {
  EdgeSearch(session, std::move(setup), targets).run();
}

}  // namespace lockstep
