#include "controller/frontends/fio/translate.h"

#include <absl/strings/escaping.h>
#include <fmt/format.h>

#include <absl/strings/numbers.h>
#include <algorithm>
#include <filesystem>
#include <set>

#include "common/engines.h"
#include "common/file_job.h"
#include "common/limits.h"
#include "common/text.h"
#include "controller/analysis/steady.h"
#include "controller/frontends/fio/demands.h"
#include "controller/frontends/fio/file_options.h"
#include "controller/frontends/fio/option_table.h"
#include "controller/frontends/fio/work_options.h"
#include "controller/trace/iolog.h"

namespace lockstep::fio {
namespace {

using TestOptions = google::protobuf::Map<std::string, std::string>;

std::string native_engine(const JobSettings& settings) {
  const std::string& engine = engines().at(settings.text("ioengine", "psync"));
  // Whatever the engine, fio trims with one call at a time.
  return workload_of(settings).trims && engine != "null" ? "discard" : engine;
}

bool queues(const std::string& engine) {
  return engine == "libaio" || engine == "uring" || engine == "posixaio";
}

bool moves_bytes(const std::string& engine) {
  return engine != "null" && !engine_abilities(engine).only_space;
}

bool is_direct(const JobSettings& settings) {
  return settings.overrides("buffered", "direct") ? !settings.is_on("buffered")
                                                  : settings.is_on("direct");
}

void translate_engine(const JobSettings& settings, TestOptions& options) {
  const std::string engine = options["engine"] = native_engine(settings);
  if (is_direct(settings) && engine == "mmap") {
    throw settings.mistake("direct", "mmap always goes through the cache; drop one of them");
  }
  if (is_direct(settings) && moves_bytes(engine)) options["direct"] = "true";
  if (settings.is_on("hipri")) {
    if (settings.text("ioengine") != "pvsync2" && !(engine == "uring" && is_direct(settings))) {
      throw settings.mistake("hipri", "it needs pvsync2, or io_uring with direct=1");
    }
    options["polled"] = "true";
  }
  // A queue is already kept to its rate whatever is still in flight.
  if (!settings.choice("io_submit_mode", "inline", {{"inline", ""}, {"offload", "on"}}).empty() &&
      !queues(engine) && settings.integer("iodepth") > 1) {
    throw settings.mistake("io_submit_mode", "this engine keeps no queue; use libaio or io_uring");
  }
  if (engine == "posixaio") options["one-descriptor"] = "true";
  if (!queues(engine)) return;
  const uint64_t depth = settings.integer_within("iodepth", 1, kMaxDepth, 1);
  options["depth"] = std::to_string(depth);
  // To wait for several completions is to let the queue drain by as many.
  const uint64_t batch =
      std::clamp<uint64_t>(settings.integer("iodepth_batch_complete_min"), 1, depth);
  const uint64_t low = std::min(settings.integer("iodepth_low", depth), depth - batch);
  if (low + 1 < depth) options["refill-at"] = std::to_string(low);
  if (engine == "uring" && settings.is_on("sqthread_poll")) options["sq-poll"] = "true";
}

void translate_cache(const JobSettings& settings, const Workload& work, TestOptions& options) {
  // fio drops a file's pages whenever it comes to its start again, which draws never do.
  const bool never_restarts = options.contains("skew") && !options.contains("loops");
  options["invalidate"] = never_restarts ? "once" : "each-pass";
  if (!settings.is_on("invalidate", true)) options["invalidate"] = "never";
  if (settings.is_on("pre_read")) {
    options.erase("invalidate");
    options["cache"] = "warm";
  }
  const std::string by_order = work.random ? "random" : "sequential";
  options["advise"] = settings.choice(
      "fadvise_hint", "1",
      {{"0", "normal"}, {"1", by_order}, {"sequential", "sequential"}, {"random", "random"}});
}

void translate_durability(const JobSettings& settings, const Workload& work, TestOptions& options) {
  const std::string flag = settings.choice(
      "sync", "0", {{"0", ""}, {"none", ""}, {"1", "sync"}, {"sync", "sync"}, {"dsync", "dsync"}});
  if (!work.writes) return;
  if (!flag.empty() && options["engine"] != "mmap") options[flag] = "true";
  const bool on_close = settings.is_on("fsync_on_close");
  if (on_close && options.contains("open-on-clock")) options["flush-on-close"] = "true";
  const bool at_end = settings.is_on("end_fsync") || settings.is_on("end_syncfs") ||
                      (on_close && !options.contains("flush-on-close"));
  if (!at_end) options["no-flush"] = "true";
  const uint64_t full = settings.integer("fsync");
  const uint64_t data = settings.integer("fdatasync");
  // Where both are due, fio makes only the fsync.
  if (full > 0 && data % full != 0) {
    throw settings.mistake("fdatasync", "fsync is given too; give one of them");
  }
  if (full + data == 0) return;
  options[full > 0 ? "fsync-every" : "fdatasync-every"] = std::to_string(full > 0 ? full : data);
}

// From pieces such as 0xdeadface, "text" and 12, as hexadecimal digits.
std::string pattern_digits(std::string_view text) {
  std::string digits;
  while (!text.empty()) {
    size_t end = text.starts_with('"') ? text.find('"', 1) : std::string_view::npos;
    if (end != std::string_view::npos) {
      digits += absl::BytesToHexString(std::string(text.substr(1, end++ - 1)));
    } else if (text.starts_with("0x") || text.starts_with("0X")) {
      end = std::min(text.find_first_not_of("0123456789abcdefABCDEF", 2), text.size());
      if (end < text.size() && text[end - 1] == '0' && lower_case(text.substr(end, 1)) == "x")
        --end;
      digits += (end % 2 == 1 ? "0" : "") + lower_case(text.substr(2, end - 2));
    } else if (end = std::min(text.find_first_not_of("0123456789"), text.size()); end > 0) {
      uint64_t number = read_integer(text.substr(0, end));
      do {
        digits += fmt::format("{:02x}", number & 0xff);
      } while ((number >>= 8) != 0);
    } else {
      throw bad_input("write the pattern with 0x digits, numbers and \"text\"");
    }
    text.remove_prefix(end);
  }
  if (digits.empty() || digits.size() > 2 * kMaxPatternBytes)
    throw bad_input("a pattern has 1 to 512 bytes");
  return digits;
}

bool verifies(const JobSettings& settings) {
  static const std::vector<std::string> kMethods = split_words(
      "1 md5 crc64 crc32 crc32c crc32c-intel crc16 crc7 xxhash sha1 sha256 sha512 sha3-224 "
      "sha3-256 sha3-384 sha3-512 meta pattern");
  const std::string method = settings.text("verify", settings.has("verify_pattern") ? "1" : "0");
  if (method == "0" || method == "none" || method == "null") return false;
  if (std::ranges::count(kMethods, method) > 0) return true;
  throw settings.mistake("verify", "fio has no such method; use crc32c, or 0");
}

void translate_data(const JobSettings& settings, TestOptions& options) {
  const bool checks = verifies(settings) && moves_bytes(options["engine"]);
  if (checks) options[settings.is_on("do_verify", true) ? "verify" : "verifiable"] = "true";
  for (const auto& [option, name] : {std::pair{"compressible", "buffer_compress_percentage"},
                                     {"duplicates", "dedupe_percentage"}}) {
    const uint64_t percent = settings.integer_within(name, 0, 100, 0);
    // The headers that fio checks by make each block unlike the rest, but leave it compressible.
    if (percent > 0 && (!checks || std::string_view(option) == "compressible"))
      options[option] = std::to_string(percent);
  }
  const char* pattern = checks ? "verify_pattern" : "buffer_pattern";
  // "%o" asks for data that tells its offset, as Lockstep's own does.
  if (settings.has(pattern) && settings.text(pattern).find("%o") == std::string::npos) {
    const std::string digits = settings.read(pattern, pattern_digits);
    if (!options.contains("compressible")) options["data-pattern"] = digits;
  } else if (settings.is_on("zero_buffers") && !checks) {
    options["data-pattern"] = "00";
  } else if (!settings.is_on("scramble_buffers", true) && !settings.is_on("refill_buffers") &&
             !checks && !options.contains("compressible") && !options.contains("duplicates")) {
    // fio then writes the same buffers over and over.
    options["duplicates"] = "100";
  }
}

void translate_placement(const JobSettings& settings, TestOptions& options) {
  std::vector<std::string> cpus;
  // A full mask is larger than any other number may be.
  const auto read_mask = [](const std::string& text) {
    uint64_t bits = 0;
    return lower_case(text).starts_with("0x") && absl::SimpleHexAtoi(text, &bits)
               ? bits
               : read_integer(text);
  };
  for (uint64_t cpu = 0, mask = settings.read("cpumask", read_mask, "0"); cpu < 64; ++cpu) {
    if ((mask >> cpu & 1) != 0) cpus.push_back(std::to_string(cpu));
  }
  const std::string allowed = settings.text("cpus_allowed", join(cpus, ","));
  const std::string policy =
      settings.choice("cpus_allowed_policy", "shared", {{"shared", "cpu-set"}, {"split", "cpus"}});
  const std::string nodes = settings.text("numa_cpu_nodes", "all");
  if (!allowed.empty()) {
    options[policy] = allowed;
  } else if (nodes != "all") {
    options["numa-nodes"] = nodes;
  }
  const std::string memory = settings.text("numa_mem_policy", "local");
  if (memory != "default" && memory != "local" &&
      !(options.contains("numa-nodes") &&
        (memory == "bind:" + nodes || memory == "prefer:" + nodes))) {
    throw settings.mistake(
        "numa_mem_policy",
        "memory lies where the worker runs; name the same nodes in numa_cpu_nodes");
  }
}

void translate_priorities(const JobSettings& settings, TestOptions& options) {
  const auto read_nice = [](const std::string& text) {
    const bool raises = text.starts_with('-');
    const uint64_t steps = read_integer(text.substr(raises ? 1 : 0));
    if (steps > (raises ? 20 : 19)) throw bad_input("it must be from -20 to 19");
    return steps == 0 ? "" : fmt::format("{}{}", raises ? "-" : "", steps);
  };
  const std::string nice = settings.read("nice", read_nice, "0");
  if (!nice.empty()) options["nice"] = nice;
  if (!settings.has("prio") && settings.integer("prioclass") == 0) return;
  options["io-level"] = std::to_string(settings.integer_within("prio", 0, 7, 0));
  options["io-class"] = settings.choice(
      "prioclass", "0",
      {{"0", "best-effort"}, {"1", "realtime"}, {"2", "best-effort"}, {"3", "idle"}});
}

void translate_steady_state(const JobSettings& settings, TestOptions& options) {
  if (!awaits_steady_state(settings)) return;
  const Nanos window = settings.time("steadystate_duration");
  const Nanos skipped = settings.time("steadystate_ramp_time");
  options["settled"] = settings.read("steadystate", [&](const std::string& written) {
    std::string rule = with_dashes(written);
    const SteadyRule checked(rule, window, skipped);
    return rule;
  });
  options["settled-for"] = fmt::format("{}us", window / 1us);
  options["settled-after"] = fmt::format("{}us", skipped / 1us);
}

void translate_reporting(const Job& job, TestOptions& options) {
  const JobSettings& settings = job.settings;
  percentiles_of(job);
  unified_reporting(job);
  logs_maxima(settings);
  settings.integer_within("significant_figures", 1, 10, 4);
  const bool logs = settings.has("write_bw_log") || settings.has("write_iops_log") ||
                    settings.has("write_lat_log");
  constexpr uint64_t kDayMs = 86'400'000;
  const uint64_t window_ms = settings.integer_within("log_avg_msec", 0, kDayMs, 0);
  const uint64_t sample_ms = std::min(settings.integer_within("bwavgtime", 1, kDayMs, 500),
                                      settings.integer_within("iopsavgtime", 1, kDayMs, 500));
  options["each-worker"] = fmt::format("{}ms", logs && window_ms > 0 ? window_ms : sample_ms);
  if (logs && window_ms == 0) options["trace"] = "true";
  settings.integer_within("log_hist_coarseness", 0, 6, 0);
  const uint64_t histogram_ms = settings.integer_within("log_hist_msec", 0, kDayMs, 0);
  if (histogram_ms > 0 && settings.has("write_hist_log")) {
    options["each-histogram"] = fmt::format("{}ms", histogram_ms);
  }
  check_demands(settings);
}

// The log's own paths are never opened, and the first only shows which storage is meant.
std::string directory_for_iolog(const JobSettings& settings) {
  if (settings.has("directory")) return settings.text("directory");
  const std::filesystem::path first = first_file_of_iolog(settings.text("read_iolog"));
  if (first.string().starts_with("/dev/") && !first.string().starts_with("/dev/shm/"))
    throw settings.mistake("read_iolog",
                           "the log is of a device, and a replay works on files; give directory=");
  return first.has_parent_path() ? first.parent_path().string() : ".";
}

void translate_iolog(const Job& job, const Invocation& call, pb::TestSpec& test) {
  const JobSettings& settings = job.settings;
  if (call.read_only)
    throw settings.mistake("read_iolog",
                           "a replay makes its own files, which --readonly forbids; drop it");
  for (const char* name : {"numjobs", "loops"}) {
    if (settings.integer(name) > 1)
      throw settings.mistake(name, "an iolog is replayed once; for more, use 'lockstep replay'");
  }
  if (settings.integer("iodepth") > 1 && queues(native_engine(settings)))
    throw settings.mistake("iodepth", "an iolog is replayed one operation at a time; drop it");
  for (const auto& [name, value] : settings.listed(true)) {
    constexpr std::array kWithEffect = {
        "runtime",       "timeout",       "time_based", "rate",         "rate_iops",
        "thinktime",     "fsync",         "fdatasync",  "end_fsync",    "sync",
        "verify",        "ramp_time",     "startdelay", "write_bw_log", "write_iops_log",
        "write_lat_log", "write_hist_log"};
    if (std::ranges::count(kWithEffect, name) > 0 && value != "0")
      throw bad_input(
          fmt::format("{}: an iolog is replayed as it is, so {} would have no effect; drop it",
                      job.origin, name));
  }
  test.set_family("replay");
  test.add_targets(directory_for_iolog(settings));
  TestOptions& options = *test.mutable_options();
  options["trace"] = settings.text("read_iolog");
  options["pace"] = settings.is_on("replay_no_stall") ? "flat-out" : "recorded";
  if (is_direct(settings)) options["direct"] = "true";
}

pb::TestSpec test_of(const Job& job, const Invocation& call) {
  const Workload work = workload_of(job.settings);
  if (work.writes && call.read_only) {
    throw job.settings.mistake("rw", "the job writes, which --readonly forbids; drop one of them");
  }
  pb::TestSpec test;
  test.set_family("disk");
  test.set_name(job.test_name);
  test.set_once(true);
  test.set_on(join(job.clients, ","));
  if (job.settings.has("read_iolog")) {
    translate_iolog(job, call, test);
    return test;
  }
  translate_files(job, {.has_clients = has_clients(call), .read_only = call.read_only}, test);
  translate_work(job, test);
  TestOptions& options = *test.mutable_options();
  translate_engine(job.settings, options);
  translate_cache(job.settings, work, options);
  translate_durability(job.settings, work, options);
  translate_data(job.settings, options);
  translate_placement(job.settings, options);
  translate_priorities(job.settings, options);
  translate_steady_state(job.settings, options);
  translate_reporting(job, options);
  std::vector<std::string> overwritable;
  overwritable.reserve(call.overwritable.size());
  for (const std::string& path : call.overwritable) {
    overwritable.push_back(std::filesystem::absolute(path).lexically_normal());
  }
  if (work.writes && !overwritable.empty()) options["overwrite"] = join(overwritable, ",");
  return test;
}

}  // namespace

bool has_clients(const Invocation& call) {
  static const std::set<std::string> kNamingHosts = {"hosts", "hostfile", "local", "launch",
                                                     "server"};
  return !call.clients.empty() || std::ranges::any_of(call.native, [](const auto& flag) {
    return kNamingHosts.contains(flag.first);
  });
}

pb::PlanSpec translate(const JobList& list, const Invocation& call) {
  pb::PlanSpec plan;
  const Job* first_of_phase = nullptr;
  for (const Job& job : list.jobs) {
    if (first_of_phase == nullptr || first_of_phase->phase != job.phase) first_of_phase = &job;
    pb::TestSpec& test = *plan.add_tests() = test_of(job, call);
    if (awaits_steady_state(job.settings) != awaits_steady_state(first_of_phase->settings)) {
      throw bad_input(job.origin +
                      ": jobs that run together end together in a steady state; give "
                      "steadystate to all of them, or add stonewall");
    }
    if (const Nanos step = job.settings.time("steadystate_check_interval"); step > 0ns) {
      (*plan.mutable_options())["interval"] = fmt::format("{}us", step / 1us);
    }
    if (first_of_phase != &job) test.set_with(first_of_phase->test_name);
  }
  return plan;
}

std::vector<std::string> job_notes(const JobList& list) {
  std::vector<std::string> notes;
  for (const Job& job : list.jobs) {
    const JobSettings& settings = job.settings;
    const auto note = [&](const std::string& text) {
      notes.push_back(job.test_name + ": " + text);
    };
    const std::string engine = native_engine(settings);
    if (settings.integer("iodepth") > 1 && !queues(engine) && engine != "null") {
      note("iodepth has no effect, since this engine does one operation at a time.");
    } else if (settings.integer("iodepth") > 1 && engine == "libaio" && !is_direct(settings)) {
      note("without direct=1, libaio does one operation at a time, whatever iodepth says.");
    }
    if (settings.is_on("time_based") && settings.time("runtime") == 0ns) {
      note("time_based has no effect without a runtime.");
    }
    if (settings.integer("iodepth") > 1 && engine == "posixaio") {
      note("posixaio does one operation at a time on each file, whatever iodepth says.");
    }
    if (settings.is_on("create_on_open")) {
      note("the files are created, empty, before the clock starts, so that cost is left out.");
    }
    if (settings.integer("buffer_compress_percentage") > 0 &&
        settings.has("buffer_compress_chunk") &&
        settings.integer("buffer_compress_chunk") != 4 * kKiB) {
      note(
          "the zeros are spread over each 4 KiB, whatever buffer_compress_chunk says, so the "
          "storage may compress them differently.");
    }
    if (queues(engine) && settings.integer("iodepth_batch", 1) != 1) {
      note(
          "all that is ready is submitted at once, whatever iodepth_batch says, so the cost in "
          "system calls may differ from fio's.");
    }
    const Workload work = workload_of(settings);
    if (work.reads && work.writes && (settings.has("rate") || settings.has("rate_iops")) &&
        (settings.has("rwmixread") || settings.has("rwmixwrite"))) {
      note("the limits on the rate set the shares of reads and writes, whatever rwmixread says.");
    }
    if (settings.has("filename") && job.clones() > 1 && !settings.has("offset_increment") &&
        !work.random) {
      note(
          "all clones go over the same blocks in the same order, so a cache can serve them as "
          "one.");
    }
  }
  return notes;
}

}  // namespace lockstep::fio
