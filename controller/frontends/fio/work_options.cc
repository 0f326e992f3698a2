#include "controller/frontends/fio/work_options.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "common/text.h"
#include "controller/frontends/fio/block_sizes.h"

namespace lockstep::fio {
namespace {

using NativeOptions = google::protobuf::Map<std::string, std::string>;

std::string duration_text(Nanos span) { return fmt::format("{}us", span / 1us); }

Direction changing_direction(const Workload& work) { return work.trims ? kTrim : kWrite; }

Direction first_direction(const Workload& work) {
  return work.reads ? kRead : changing_direction(work);
}

// An option that fio takes for each direction, and Lockstep for both.
uint64_t same_for_both(const JobSettings& settings, const char* name, uint64_t fallback) {
  const Workload work = workload_of(settings);
  const KiloBase base = settings.kilo_base();
  return settings.read(name, [&](const std::string& list) {
    const auto value = [&](Direction direction) {
      const std::string part = part_for(list, direction);
      return part.empty() ? fallback : read_integer(part, base);
    };
    if (work.reads && work.writes && value(kRead) != value(kWrite)) {
      throw bad_input("reads and writes cannot differ in this; give one value");
    }
    return value(first_direction(work));
  });
}

// fio's zones are CHOICES/EXTENT. An extent is in percent, or with `whole` in bytes of so many.
std::string zones_skew(const std::vector<std::string>& parts, uint64_t whole = 0) {
  std::string skew = "zones";
  double choices = 0;
  double extent = 0;
  for (size_t i = 1; i < parts.size(); ++i) {
    const std::vector<std::string> halves = split(parts[i], '/');
    if (halves.size() != 2) throw bad_input("write zoned:ACCESS/SIZE:ACCESS/SIZE, in percent");
    choices += read_real(halves[0]);
    // The last may leave its size out, and takes the rest.
    double share = 100 - extent;
    if (!halves[1].empty() || i + 1 < parts.size()) {
      share = whole == 0
                  ? read_real(halves[1])
                  : 100 * static_cast<double>(read_integer(halves[1])) / static_cast<double>(whole);
    }
    extent += share;
    skew += fmt::format(":{:.9g}:{:g}", share, read_real(halves[0]));
  }
  if (std::abs(choices - 100) > 1e-6 || extent > 100 + 1e-6) {
    throw bad_input("the accesses must add up to 100, and the sizes to no more than the file");
  }
  return extent < 100 - 1e-6 ? fmt::format("{}:{:.9g}:0", skew, 100 - extent) : skew;
}

// A share h of the blocks gets 1 - h of the operations, and so again within that share. Each zone
// is half as long as the next.
std::string pareto_skew(double share) {
  if (share <= 0 || share >= 1) throw bad_input("its value must lie between 0 and 1");
  constexpr int kZones = 24;
  const double power = std::log(1 - share) / std::log(share);
  std::string skew = "zones";
  for (int zone = kZones - 1; zone >= 0; --zone) {
    const double end = std::ldexp(1, -zone);
    const double start = zone == kZones - 1 ? 0 : end / 2;
    const double choices = 100 * (std::pow(end, power) - std::pow(start, power));
    skew += fmt::format(":{:.7f}:{:.7f}", 100 * (end - start), std::max(choices, 1e-7));
  }
  return skew;
}

std::string skew_of(const std::string& distribution, const JobSettings& settings) {
  const std::vector<std::string> parts = split(distribution, ':');
  if (parts[0] == "random") return "";
  if (parts[0] == "zoned") return zones_skew(parts);
  if (parts[0] == "zoned_abs") {
    if (settings.integer("nrfiles", 1) > 1 || settings.text("size", "%").ends_with('%')) {
      throw bad_input("it needs one file, and its size in bytes");
    }
    return zones_skew(parts, std::max<uint64_t>(settings.integer("size"), 1));
  }
  if (parts[0] == "zipf" && parts.size() <= 2) {
    return fmt::format("zipf:{:g}", parts.size() == 2 ? read_real(parts[1]) : 1.1);
  }
  if (parts[0] == "pareto" && parts.size() <= 2) {
    return pareto_skew(parts.size() == 2 ? read_real(parts[1]) : 0.2);
  }
  throw bad_input("use random, zipf:THETA, pareto:H, zoned:ACCESS/SIZE or zoned_abs:ACCESS/SIZE");
}

void translate_random_order(const Job& job, const Workload& work, NativeOptions& options) {
  const JobSettings& settings = job.settings;
  const std::string skew = settings.read(
      "random_distribution", [&](const std::string& text) { return skew_of(text, settings); },
      "random");
  const std::string generator =
      settings.choice("random_generator", "tausworthe",
                      {{"tausworthe", "draws"}, {"tausworthe64", "draws"}, {"lfsr", "shuffle"}});
  const uint64_t random_percent = same_for_both(settings, "percentage_random", 100);
  if (random_percent > 100) throw settings.mistake("percentage_random", "it must be at most 100");
  if (!work.random) return;
  const uint64_t alignment = same_for_both(settings, "ba", 0);
  if (alignment > 0 && alignment != least_block(settings)) {
    options["align"] = std::to_string(alignment);
  }
  if (options.contains("align") || (settings.is_on("norandommap") && generator == "draws")) {
    options["skew"] = "uniform";
  }
  if (!skew.empty()) options["skew"] = skew;
  if (random_percent < 100) options["sequential-percent"] = std::to_string(100 - random_percent);
}

void translate_order(const Job& job, const Workload& work, NativeOptions& options) {
  const JobSettings& settings = job.settings;
  translate_random_order(job, work, options);
  const KiloBase base = settings.kilo_base();
  if (!work.modifier.empty()) {
    const bool backward = !work.random && work.modifier.starts_with('-');
    const uint64_t number = settings.read("rw", [&](const std::string&) {
      return read_integer(work.modifier.substr(backward ? 1 : 0), base);
    });
    if (number > 0) {
      options[work.random ? "run-length" : "skip"] = (backward ? "-" : "") + std::to_string(number);
    }
  }
  const std::string mode =
      settings.choice("zonemode", "strided", {{"none", ""}, {"strided", "on"}});
  const uint64_t range = settings.integer("zonerange", settings.integer("zonesize"));
  if (mode.empty() || range == 0) return;
  if (range < least_block(settings)) throw settings.mistake("zonesize", "it must hold a block");
  options["zone-range"] = std::to_string(range);
  options["zone-size"] = std::to_string(settings.integer("zonesize", range));
  options["zone-skip"] = std::to_string(settings.integer("zoneskip"));
}

// In operations a second; 0 for no limit.
double rate_of(const JobSettings& settings, Direction direction) {
  const KiloBase base = settings.kilo_base();
  const auto limit = [&](const char* name) {
    return settings.read(name, [&](const std::string& list) {
      const std::string part = part_for(list, direction);
      return part.empty() ? 0 : static_cast<double>(read_integer(part, base));
    });
  };
  if (limit("rate") > 0 && limit("rate_iops") > 0) {
    throw settings.mistake("rate_iops", "rate is given too; give one of them");
  }
  return limit("rate_iops") + (limit("rate") / block_sizes(settings, direction).mean());
}

// In a mix fio turns to the other direction when one is at its limit, so the limits set the mix.
void translate_rate(const JobSettings& settings, const Workload& work, NativeOptions& options) {
  const double reads = work.reads ? rate_of(settings, kRead) : 0;
  const double writes = work.writes ? rate_of(settings, changing_direction(work)) : 0;
  const std::string arrivals =
      settings.choice("rate_process", "linear", {{"linear", "even"}, {"poisson", "poisson"}});
  if (reads + writes == 0) return;
  if (work.reads && work.writes) {
    if (reads == 0 || writes == 0) {
      throw settings.mistake(settings.has("rate") ? "rate" : "rate_iops",
                             "a mix cannot limit one direction alone; limit both, or use two jobs");
    }
    options["read-percent"] = fmt::format("{:.4f}", 100 * reads / (reads + writes));
  }
  options["rate"] = fmt::format("{:.6f}iops", reads + writes);
  options["arrivals"] = arrivals;
  options["latency-from-issue"] = "true";
}

void translate_timing(const JobSettings& settings, NativeOptions& options) {
  const Nanos runtime = settings.time("runtime");
  if (runtime > 0ns) options["duration"] = duration_text(std::max<Nanos>(runtime, 1ms));
  if (runtime > 0ns && settings.is_on("time_based")) {
    options.erase("io-size");
  } else {
    options["loops"] = std::to_string(std::max<uint64_t>(settings.integer("loops"), 1));
    if (settings.integer("number_ios") > 0) {
      options["ops"] = std::to_string(settings.integer("number_ios"));
    }
  }
  const Nanos delay = settings.read(
      "startdelay",
      [](const std::string& range) {
        const auto [first, second] = range_ends(range);
        return (read_time(first) + read_time(second)) / 2;
      },
      "0");
  for (const auto& [option, span] : {std::pair{"start-delay", delay},
                                     {"ramp", settings.time("ramp_time")},
                                     {"think", settings.time("thinktime", 1us)}}) {
    if (span > 0ns) options[option] = duration_text(span);
  }
  if (options.contains("think") && settings.integer("thinktime_blocks") > 1) {
    options["think-every"] = std::to_string(settings.integer("thinktime_blocks"));
  }
  if (!settings.is_on("exitall")) options["no-stonewall"] = "true";
}

}  // namespace

Workload workload_of(const JobSettings& settings) {
  const std::string text = settings.text("rw", "read");
  const size_t colon = std::min(text.find(':'), text.size());
  Workload work{.random = text.starts_with("rand"), .modifier = text.substr(colon)};
  work.modifier.erase(0, 1);
  const std::string kind = text.substr(0, colon).substr(work.random ? 4 : 0);
  const bool mixed = kind == "rw" || (kind == "readwrite" && !work.random);
  work.trims = kind == "trim";
  if (!mixed && !work.trims && kind != "read" && kind != "write") {
    throw settings.mistake(
        "rw", kind == "trimwrite"
                  ? "trims and writes cannot alternate; use two jobs"
                  : "use read, write, trim, randread, randwrite, randtrim, rw or randrw");
  }
  work.read_percent = settings.overrides("rwmixwrite", "rwmixread")
                          ? 100 - settings.integer_within("rwmixwrite", 0, 100, 50)
                          : settings.integer_within("rwmixread", 0, 100, 50);
  if (!mixed) work.read_percent = kind == "read" ? 100 : 0;
  if (settings.is_on("verify_only") && !work.trims) work.read_percent = 100;
  work.reads = work.read_percent > 0;
  work.writes = work.read_percent < 100;
  return work;
}

uint64_t least_block(const JobSettings& settings) {
  const Workload work = workload_of(settings);
  return std::min(block_sizes(settings, first_direction(work)).least(),
                  block_sizes(settings, work.writes ? changing_direction(work) : kRead).least());
}

void translate_work(const Job& job, pb::TestSpec& test) {
  const JobSettings& settings = job.settings;
  NativeOptions& options = *test.mutable_options();
  const Workload work = workload_of(settings);
  options["threads"] = std::to_string(job.clones());
  options["tests"] = std::string(work.random ? "rand" : "") + (work.reads ? "read" : "write");
  const std::string writes = block_sizes(settings, changing_direction(work)).text();
  const std::string reads = block_sizes(settings, kRead).text();
  if (work.reads) options["block"] = reads;
  // --block is held to what a buffer can take.
  const bool has_buffers = !work.trims && settings.text("ioengine") != "falloc";
  if (work.writes) options[work.reads || !has_buffers ? "write-block" : "block"] = writes;
  if (work.reads && work.writes) {
    options["tests"] = "mixed";
    options["read-percent"] = std::to_string(work.read_percent);
    if (!work.random) options["sequential-percent"] = "100";
  }
  if (settings.has("randseed") || settings.is_on("randrepeat", true)) {
    constexpr uint64_t kSeeds = uint64_t{1} << 53;
    options["seed"] = std::to_string((settings.integer("randseed") + job.first_clone) % kSeeds);
  }
  translate_order(job, work, options);
  translate_rate(settings, work, options);
  translate_timing(settings, options);
}

}  // namespace lockstep::fio
