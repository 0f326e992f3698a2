#include <absl/cleanup/cleanup.h>
#include <fmt/format.h>

#include "common/limits.h"
#include "common/operation_kind.h"
#include "controller/analysis/cached_share.h"
#include "controller/analysis/figure_facts.h"
#include "controller/analysis/limit_rules.h"
#include "controller/analysis/limits.h"
#include "controller/search/experiments.h"

namespace lockstep {
namespace {

// A change that gains this much had been the limit. A smaller gain only filled some gaps.
constexpr double kTellingGain = 1.4;
// A step that gains this much is worth taking again.
constexpr double kGainWorthMore = 2;
// Two rates within this ratio have one ceiling.
constexpr double kAlike = 1.2;
constexpr uint64_t kLargeBlock = kMiB;
constexpr uint64_t kSmallTransfer = 128 * kKiB;

// Finds one figure's limit by experiment.
class Inquiry {
 public:
  Inquiry(const Trial& asked, pb::Measurement& figure, const Trials& trials)
      : figure_(figure),
        trials_(trials),
        facts_(trials.inspect(asked)),
        tried_(asked, figure, trials) {}

  void find() {
    // Also after Ctrl-C, since the trials so far may have taken minutes.
    const absl::Cleanup report = [this] { tried_.report(*figure_.mutable_limit()); };
    if (figure_.limit().code() == "unknown") adopt(tried_.control().limit());
    figure_.test().starts_with("net.") ? vary_the_streams() : vary_the_load();
    // Small calls use up a CPU at either end, and more in flight only works round them.
    const bool may_be_small_calls =
        figure_.unit() == "B/s" &&
        (code() == "unknown" || code() == "client-cpu" || code() == "server-cpu");
    if (!may_be_small_calls || !is_dear_by_the_call()) {
      const bool has_helped = tried_.best().value() >= kTellingGain * tried_.control().value();
      has_helped ? blame_what_helped() : blame_what_stayed();
    }
  }

 private:
  const std::string& code() const { return figure_.limit().code(); }
  bool writes() const { return figure_.test().ends_with("write"); }
  std::string shown(double value) const {
    return figure_.test().starts_with("net.") ? format_bit_rate(value)
                                              : format_value(value, figure_.unit());
  }
  void adopt(const pb::Limit& limit) {
    if (!limit.code().empty()) rename_limit(figure_, limit.code(), limit.text(), limit.remedy());
  }
  std::string fact(const std::string& name) const {
    const auto& inventory = trials_.result().hosts(0).inventory();
    return inventory.contains(name) ? inventory.at(name) : "";
  }

  // Multiplies the option for as long as that pays well.
  void raise(const std::string& option, uint64_t first, uint64_t most, Flags beside = {}) {
    for (uint64_t next = std::max(first, 4 * tried_.settings().number(option)); next <= most;
         next *= 4) {
      beside.emplace_back(option, std::to_string(next));
      if (tried_.try_change(std::exchange(beside, {})) < kGainWorthMore) return;
    }
  }

  void vary_the_streams() {
    if (tried_.settings().has("buffer") && tried_.try_change({{"buffer", "auto"}}) >= kTellingGain)
      buffer_helped_ = true;
    raise("streams", 8, 128);
  }

  void vary_the_load() {
    const Settings& settings = tried_.settings();
    const bool is_direct = settings.is_on("direct");
    if (settings.defines("depth") && facts_.queues && (is_direct || !facts_.has_direct)) {
      raise("depth", 32, 512);
    } else if (settings.defines("depth") && facts_.has_direct &&
               static_cast<uint64_t>(facts_.operation_bytes) % (4 * kKiB) == 0) {
      // Containers often forbid io_uring.
      Flags queued = {{"engine", "libaio"}};
      if (!is_direct) queued.insert(queued.begin(), {"direct", "true"});
      raise("depth", 32, 512, queued);
    }
    // Larger random operations would be another question.
    const bool is_sequential = figure_.test() == "disk.read" || figure_.test() == "disk.write";
    if (is_sequential && facts_.operation_bytes <= kSmallTransfer)
      tried_.try_change({{"block", "1m"}});
    raise("threads", 4, 256);
  }

  void blame_what_helped() {
    // These limit each operation or each stream, and stay the cause when that is worked round.
    if (code() == "cpu-quota" || code() == "io-quota" || code() == "client-cpu" ||
        code() == "window" || code() == "concurrency")
      return;
    const std::string gain =
        fmt::format("{} where the test as asked gave {}", shown(tried_.best().value()),
                    shown(tried_.control().value()));
    const bool reads_ahead = figure_.test() == "disk.read" && !fact("nfs.readahead").empty() &&
                             !figure_.params().at("direct").bool_value();
    if (buffer_helped_) {
      rename_limit(figure_, "window", "buffers that the kernel sizes gave " + gain,
                   "Try --buffer auto.");
    } else if (reads_ahead) {
      rename_limit(
          figure_, "window",
          fmt::format("with more in flight than the read-ahead of {}, it gave {}",
                      format_bytes(static_cast<double>(parse_count(fact("nfs.readahead")))), gain),
          kMoreReadAhead);
    } else if (code() == "network" && figure_.test().starts_with("net.")) {
      rename_limit(figure_, "network",
                   fmt::format("the path holds back each stream, of which {:.2f}% was sent again, "
                               "and more of them gave {}",
                               100 * counter_of(figure_, "retransmit_share").value_or(0), gain),
                   "Look for loss, or a limit on each flow.");
    } else {
      rename_limit(figure_, "concurrency", "more in flight gave " + gain,
                   "Use the best command below.");
    }
  }

  void blame_what_stayed() {
    if (code() == "concurrency" || code() == "unknown") {
      const pb::Limit& loaded = tried_.best().limit();
      const bool is_named = loaded.code() != "concurrency" && loaded.code() != "unknown";
      if (is_named) adopt(loaded);
      if (!is_named)
        rename_limit(figure_, "unknown",
                     "no counter was at its ceiling, and more in flight did not help", "");
    }
    if (figure_.test().starts_with("net.")) return blame_the_path();
    const std::optional<pb::Measurement> alone =
        facts_.hosts > 1 ? tried_.observe("one client alone", {{"clients", "1"}}) : std::nullopt;
    if (figure_.source().starts_with("server"))
      return look_at_the_server(alone ? alone->value() : tried_.best().value());
    const auto& path = figure_.limit().path();
    if (code() == "unknown" && !path.empty() && path.rbegin()->busy_share() >= kFullLink)
      rename_limit(figure_, "device", "it was always busy, and more in flight gave no more",
                   "Only faster or more devices would give much more.");
  }

  void blame_the_path() {
    const auto& path = tried_.best().limit().path();
    if (code() == "unknown" && !path.empty() && path[0].busy_share() < 1 / kTellingGain)
      rename_limit(figure_, "network", "the hosts had CPU to spare, and more streams gave no more",
                   "Look at the slowest link between the hosts, and at any loss.");
  }

  void look_at_the_server(double one_client_rate) {
    if (figure_.unit() != "B/s") {
      if (code() == "unknown")
        rename_limit(figure_, "server",
                     "the clients had room to spare, and more in flight gave no more",
                     "Give --observe to see inside it.");
      return;
    }
    const std::optional<double> bare = trials_.bare_network(writes());
    if (bare) tried_.list("the bare network, for one client", *bare);
    if (code() == "unknown" && bare && *bare <= kAlike * one_client_rate) {
      return rename_limit(figure_, "network",
                          fmt::format("bare TCP to the server carries only {}", shown(*bare)),
                          "Look at the slowest link between them.");
    }
    if (code() != "unknown" || compare_with_the_cache()) return;
    if (!bare && is_slow_when_idle()) return;
    if (bare)
      rename_limit(
          figure_, "server",
          fmt::format("bare TCP carries {}, and the server's cache is no faster than its disks",
                      shown(*bare)),
          "Look at the server's threads, and at any limit that it sets for a client.");
  }

  // A read of a set so small that the server's cache holds it.
  std::optional<pb::Measurement> read_from_the_cache(const std::string& label, Flags change,
                                                     double ops_per_s = 0) {
    change.emplace_back("cache", "server");
    return tried_.observe(label, change, [&](Trial& trial) {
      const bool is_random = trial.test().starts_with("rand") || trial.test() == "mixed";
      trial.tests = {is_random ? "randread" : "read"};
      trial.has_ballast = false;
      trial.is_compared = true;
      trial.ops_per_s = ops_per_s;
      const SetFacts facts = trials_.inspect(trial);
      const double each = std::max(
          facts.operation_bytes * static_cast<double>(depth_of(trial.settings)), 1.0 * kMiB);
      trial.working_set =
          std::max<uint64_t>(16 * kMiB, static_cast<uint64_t>(each) * facts.workers);
    });
  }

  bool compare_with_the_cache() {
    const auto cached = read_from_the_cache("a read from the server's cache", {});
    if (!cached || cached->value() < kAlike * tried_.best().value()) return false;
    const std::string text = fmt::format(
        "the same load reads {} from the server's cache, and more in flight gave no more",
        shown(cached->value()));
    // What only reached the server's memory may have been held back by anything there.
    if (is_proven(figure_) || cached_share_of(figure_).low < 1 / kGainWorthMore)
      rename_limit(figure_, "server-disk", text, "Only faster or more disks would give much more.");
    return true;
  }

  // A mount's calls cannot be made larger, but they can be made smaller.
  bool is_dear_by_the_call() {
    const std::string option = writes() ? "wsize" : "rsize";
    const std::string most = fact("nfs." + option);
    if (most.empty() || !facts_.has_direct || !tried_.settings().defines("depth") ||
        parse_count(most) > kSmallTransfer ||
        facts_.operation_bytes <= static_cast<double>(parse_count(most)))
      return false;
    const uint64_t bytes = parse_count(most);
    const auto in_calls_of = [&](uint64_t block, const char* depth) {
      return tried_.observe(
          fmt::format("direct calls of {}", format_bytes(static_cast<double>(block))),
          {{"direct", "true"},
           {"engine", "libaio"},
           {"depth", depth},
           {"block", std::to_string(block)}});
    };
    const auto whole = in_calls_of(bytes, "32");
    const auto half = in_calls_of(bytes / 2, "64");
    // At this ratio the calls take a fifth of the time, and at 2 they take it all.
    if (!whole || !half || whole->value() < kAlike * half->value()) return false;
    rename_limit(figure_, "window",
                 fmt::format("{} keeps each call to {}, and the cost is by the call: calls of half "
                             "that size gave {} in place of {}",
                             option, format_bytes(static_cast<double>(bytes)), shown(half->value()),
                             shown(whole->value())),
                 fmt::format("Mount with {}=1048576.", option));
    return true;
  }

  // A link spreads even a lone reply over time, where a busy or throttled server sends it at once.
  bool is_slow_when_idle() {
    constexpr double kLightLoad = 0.2;
    Flags large = {{"block", "1m"}};
    if (!tried_.settings().defines("depth")) large.emplace_back("size", "1m");
    if (facts_.has_direct) large.emplace_back("direct", "true");
    const double rate = tried_.best().value();
    const auto light = read_from_the_cache("a light load from the server's cache", large,
                                           kLightLoad * rate / kLargeBlock);
    if (!light) return false;
    const double lone_rate = kLargeBlock / (light->latency_ns().min() / 1e9);
    if (lone_rate > kTellingGain * rate) return false;
    rename_limit(figure_, "network",
                 fmt::format("the server's cache is no faster than its disks, and even a lone read "
                             "of 1 MiB from it takes {}",
                             format_ns(light->latency_ns().min())),
                 "Look at the slowest link to the server, or give --observe to see its own.");
    return true;
  }

  pb::Measurement& figure_;
  const Trials& trials_;
  const SetFacts facts_;
  Experiments tried_;
  bool buffer_helped_ = false;
};

void ask_why(const Trial& asked, const Trials& trials, Figures& results) {
  results = trials.run(asked);
  for (pb::Measurement& figure : results) {
    const std::string part = param_text(figure, "case");
    if (figure.has_limit() && figure.value() > 0 && figure.limit().code() != "offered" &&
        (part.empty() || part == "total"))
      Inquiry(asked, figure, trials).find();
  }
}

}  // namespace

Search why_search() {
  return {
      .scope = Search::Scope::kAllTests,
      .options = {Option::flag("why",
                               "Find each rate's limit by short trials, and the options that help")
                      .not_with(
                          "saturate latency-limit beyond-cache wear-out tests=cachesize,train",
                          "that is a search of its own")
                      .not_with("keep file", "its trials would change the files that are to stay")},
      .applies = [](const Trial& asked) { return asked.settings.is_on("why"); },
      .steer = ask_why};
}

}  // namespace lockstep
