#include "controller/storage/conduct.h"

#include <absl/strings/numbers.h>
#include <boost/algorithm/hex.hpp>

#include <algorithm>
#include <cmath>

#include "common/error.h"
#include "common/file_job.h"
#include "common/limits.h"
#include "controller/analysis/measure.h"

namespace lockstep {
namespace {

std::string read_data_pattern(const std::string& digits) {
  if (digits.size() % 2 == 1 || digits.size() > 2 * kMaxPatternBytes ||
      digits.find_first_not_of("0123456789abcdefABCDEF") != std::string::npos) {
    throw bad_input("--data-pattern takes up to 512 bytes in hexadecimal, such as deadbeef");
  }
  return boost::algorithm::unhex(digits);
}

void copy_buckets(const pb::Histogram& from, pb::Distribution& to) {
  for (int i = 0; i < std::min(from.buckets_size(), from.counts_size()); ++i) {
    to.add_values_ns(
        Histogram::middle_of(std::min<size_t>(from.buckets(i), Histogram::kBuckets - 1)));
    to.add_counts(static_cast<double>(from.counts(i)));
  }
}

void read_priorities(const Settings& point, pb::FileJob& job) {
  if (point.has("nice")) {
    int nice = 0;
    if (!absl::SimpleAtoi(point.text("nice"), &nice) || nice < -20 || nice > 19) {
      throw bad_input("--nice must be from -20 to 19");
    }
    job.mutable_placement()->set_nice(nice);
  }
  if (!point.has("io-class") && !point.has("io-level")) return;
  constexpr unsigned kClassShift = 13;
  const std::string name = point.text("io-class");
  const unsigned number = name == "realtime" ? 1 : name == "idle" ? 3 : 2;
  job.mutable_placement()->set_io_priority(number << kClassShift | point.number("io-level"));
}

void read_engine_modes(const Settings& point, pb::FileJob& job) {
  pb::FileJob::Engine& engine = *job.mutable_engine();
  if (point.has("refill-at")) engine.set_refill_at(point.number("refill-at"));
  engine.set_sq_poll(point.flag("sq-poll"));
  engine.set_one_descriptor(point.flag("one-descriptor"));
  engine.set_polled(point.flag("polled"));
  if (engine.polled() && point.text("engine") == "uring" && !point.flag("direct")) {
    throw bad_input("io_uring polls only for direct I/O; add --direct, or drop --polled");
  }
}

void copy_log(const pb::WorkerAccount::Log& from, pb::WorkerLog& to) {
  for (const pb::Histogram& step : from.histograms()) copy_buckets(step, *to.add_histograms());
  for (const uint64_t ns : from.end_ns()) to.add_end_s(static_cast<double>(ns) / 1e9);
  to.mutable_ops()->Add(from.ops().begin(), from.ops().end());
  to.mutable_bytes()->Add(from.bytes().begin(), from.bytes().end());
  to.mutable_max_ns()->Add(from.max_ns().begin(), from.max_ns().end());
  to.mutable_offsets()->Add(from.offsets().begin(), from.offsets().end());
  for (int i = 0; i < std::min(from.sum_ns_size(), from.ops_size()); ++i) {
    const uint64_t whole_ns = from.sum_ns(i) / std::max<uint64_t>(from.ops(i), 1);
    to.add_mean_ns(static_cast<double>(whole_ns));
  }
}

void copy_lane(const pb::WorkerAccount::Lane& lane, pb::WorkerFigure& worker) {
  if (lane.has_steps()) copy_log(lane.steps(), *worker.mutable_steps());
  if (lane.has_operations()) copy_log(lane.operations(), *worker.mutable_operations());
  if (lane.has_latencies()) copy_log(lane.latencies(), *worker.mutable_latencies());
  Histogram latency;
  latency.merge(lane.latency());
  if (latency.count() == 0) return;
  *worker.mutable_latency_ns() = summarise_latency(latency);
  copy_buckets(latency.to_proto(), *worker.mutable_latency_histogram());
}

Options account_options() {
  using Kind = Option::Kind;
  return {
      {.name = "each-worker",
       .kind = Kind::kDuration,
       .group = "Output",
       .help = "Keep each worker's own latency, and its work in steps this long",
       .least = Nanos(1ms).count(),
       .most = Nanos(24h).count()},
      {.name = "each-histogram",
       .kind = Kind::kDuration,
       .group = "Output",
       .help = "Also keep a histogram for each stretch this long",
       .least = Nanos(1ms).count(),
       .most = Nanos(24h).count(),
       .needs = {"each-worker"}},
      {.name = "trace",
       .kind = Kind::kFlag,
       .group = "Output",
       .help = "Also keep every operation, up to 262,144 an agent",
       .needs = {"each-worker"}},
  };
}

}  // namespace

Options conduct_options() {
  using Kind = Option::Kind;
  const auto span = [](const char* name, const char* help) {
    return Option{.name = name,
                  .kind = Kind::kDuration,
                  .group = "Timing",
                  .help = help,
                  .least = 0,
                  .most = Nanos(30 * 24h).count()};
  };
  return Options{
             span("start-delay", "Begin this long after the start, as beside another test"),
             span("ramp", "Work for this long before the clock starts, with no pause between"),
             {"latency-from-issue", Kind::kFlag, "Timing",
              "Under a rate, time an operation from its issue, not from when it was due"},
             {.name = "refill-at",
              .kind = Kind::kCount,
              .group = "I/O",
              .help = "Let a full queue drain to N before filling it again",
              .least = 0,
              .most = kMaxDepth},
             {.name = "sq-poll",
              .kind = Kind::kFlag,
              .group = "I/O",
              .help = "A kernel thread polls io_uring's submissions",
              .needs = {"engine=uring"}},
             {.name = "polled",
              .kind = Kind::kFlag,
              .group = "I/O",
              .help = "Poll for completions, with no interrupt",
              .needs = {"engine=uring,vector"}},
             {.name = "one-descriptor",
              .kind = Kind::kFlag,
              .group = "I/O",
              .help = "Let glibc serve a file's POSIX AIO requests in turn",
              .needs = {"engine=posixaio"}},
             {.name = "nice",
              .group = "I/O",
              .help = "Add this to the workers' niceness",
              .placeholder = "N"},
             {"io-class",
              Kind::kChoice,
              "I/O",
              "The workers' I/O class",
              "",
              {"realtime", "best-effort", "idle"}},
             {.name = "io-level",
              .kind = Kind::kCount,
              .group = "I/O",
              .help = "Their level within it, from 0 (first) to 7",
              .least = 0,
              .most = 7},
             {"advise",
              Kind::kChoice,
              "I/O",
              "Tell the kernel this of the order",
              "",
              {"normal", "sequential", "random"}},
             {.name = "cpu-set",
              .kind = Kind::kNumbers,
              .group = "I/O",
              .help = "Keep all workers within these CPUs",
              .least = 0,
              .most = 65535},
             {.name = "duplicates",
              .kind = Kind::kPercent,
              .group = "Files",
              .help = "The share of the pages that are all alike",
              .least = 0,
              .most = 100},
             {.name = "data-pattern",
              .group = "Files",
              .help = "Write these bytes over and over: 00, deadbeef",
              .placeholder = "HEX"},
         } +
         account_options();
}

void read_conduct(const Settings& point, pb::FileJob& job) {
  if (point.duration("start-delay") > 0ns) {
    job.mutable_timing()->set_delay_ns(point.duration("start-delay").count());
  }
  if (point.duration("ramp") > 0ns)
    job.mutable_timing()->set_ramp_ns(point.duration("ramp").count());
  if (point.flag("latency-from-issue")) job.mutable_timing()->set_latency_from_issue(true);
  read_engine_modes(point, job);
  read_priorities(point, job);
  if (point.has("advise")) {
    using Files = pb::FileJob::Files;
    const std::string advice = point.text("advise");
    job.mutable_files()->set_advice(advice == "normal"   ? Files::NORMAL_ORDER
                                    : advice == "random" ? Files::RANDOM_ORDER
                                                         : Files::SEQUENTIAL_ORDER);
  }
  for (const uint64_t cpu : point.numbers("cpu-set")) job.mutable_placement()->add_cpu_set(cpu);
  if (point.percent("duplicates") > 0) {
    job.mutable_data()->set_duplicate_percent(std::lround(point.percent("duplicates")));
    job.mutable_data()->set_duplicate_everywhere_percent(100);
  }
  job.mutable_data()->set_pattern(read_data_pattern(point.text("data-pattern")));
  if (point.has("each-worker")) {
    job.mutable_each_worker()->set_step_ns(point.duration("each-worker").count());
    job.mutable_each_worker()->set_trace(point.flag("trace"));
    job.mutable_each_worker()->set_histogram_step_ns(point.duration("each-histogram").count());
  }
  if (point.has("file")) return;
  if (job.timing().ramp_ns() > 0 && !point.has("duration")) {
    throw bad_input("--ramp would use up the one pass that is to be timed; add --duration");
  }
  if ((point.has("duplicates") || point.has("data-pattern")) && point.has("keep")) {
    throw bad_input("--keep cannot record --duplicates or --data-pattern; use --file instead");
  }
}

std::string param_key(std::string option) {
  option = with_underscores(option);
  return option;
}

void add_given_params(Params& params, const Settings& point, const Options& options) {
  for (const Option& option : options) {
    if (!point.given(option.name) || option.group == "Output") continue;
    const std::string key = param_key(option.name);
    if (option.kind == Option::Kind::kFlag) {
      params.set_flag(key, point.flag(option.name));
    } else if (option.kind == Option::Kind::kDuration) {
      params.set(key + "_s", to_seconds(point.duration(option.name)));
    } else if (option.kind == Option::Kind::kCount || option.kind == Option::Kind::kSize) {
      params.set(key, point.number(option.name));
    } else {
      params.set(key, join(point.values(option.name), ","));
    }
  }
}

void add_worker_accounts(pb::Measurement& figure, const GroupRecord& record, const pb::FileJob& job,
                         const std::string& lane) {
  if (!job.has_each_worker()) return;
  bool too_many = false;
  for (int host = 0; host < figure.hosts_size(); ++host) {
    auto& workers = *figure.mutable_hosts(host)->mutable_workers();
    if (workers.empty()) continue;
    const auto detail = unpack<pb::DiskDetail>(record.hosts.at(host).record.detail());
    for (int i = 0; i < std::min(workers.size(), detail.accounts_size()); ++i) {
      const pb::WorkerAccount& account = detail.accounts(i);
      workers[i].mutable_evidence()->insert(account.usage().begin(), account.usage().end());
      for (const pb::WorkerAccount::Lane& own : account.lanes()) {
        if (own.name() != lane) continue;
        copy_lane(own, workers[i]);
        too_many |= job.each_worker().trace() && own.has_steps() && !own.has_operations();
      }
    }
  }
  if (too_many) figure.add_notes("there were too many operations to list each, so logs have steps");
}

}  // namespace lockstep
