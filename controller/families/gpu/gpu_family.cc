#include "controller/families/gpu/gpu_family.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <memory>

#include "common/gpu_label.h"
#include "common/limits.h"
#include "controller/analysis/findings.h"
#include "controller/families/gpu/gpu_results.h"
#include "controller/model/common_options.h"
#include "controller/session/repeated.h"

namespace lockstep {
namespace {

constexpr uint64_t kGpuPage = 4 * kKiB;

struct GpuCase {
  std::string test;
  std::string variant;
  pb::GpuJob::Test job;
  Unit unit;
  // How many arrays --size is shared among, and the most that one has by default.
  uint64_t arrays = 0;
  uint64_t usual_array_bytes = 0;
};

const std::vector<GpuCase>& gpu_cases() {
  static const std::vector<GpuCase> kCases = {
      {"flops", "f32", pb::GpuJob::FLOPS_F32, Unit::kFlopsPerSecond},
      {"flops", "f64", pb::GpuJob::FLOPS_F64, Unit::kFlopsPerSecond},
      {"intops", "", pb::GpuJob::INTOPS, Unit::kOpsPerSecond},
      {"triad", "", pb::GpuJob::TRIAD, Unit::kBytesPerSecond, 3, kGiB},
      {"upload", "", pb::GpuJob::UPLOAD, Unit::kBytesPerSecond, 1, 256 * kMiB},
      {"download", "", pb::GpuJob::DOWNLOAD, Unit::kBytesPerSecond, 1, 256 * kMiB},
      {"launch", "", pb::GpuJob::LAUNCH, Unit::kNanoseconds}};
  return kCases;
}

Options gpu_options() {
  using enum Option::Kind;
  Option warmup = warmup_option();
  warmup.fallback = "250ms";
  return {
      tests_option({"flops", "intops", "triad", "upload", "download", "launch"},
                   "flops,intops,triad,upload,download,launch"),
      {"case", kChoices, "Work", "Only these cases of flops", "", {"f32", "f64"}},
      clients_option(),
      Option::numbers("devices",
                      "Only these devices of each host, in the order of their bus addresses: 0-3,6",
                      kMaxThreads - 1),
      device_type_option(),
      Option::size("size",
                   "Bytes of a transfer (default: 256m), and of the triad's three arrays together "
                   "(default: 3g)",
                   kMaxFileBytes, kGpuPage)
          .swept(),
      Option::percent("margin", "A device is slow this far below the best quarter of its model", 1,
                      99)
          .by_default("25"),
      duration_option("2s"),
      warmup,
      repeat_option()};
}

// One case at one point of a sweep.
class GpuStep {
 public:
  GpuStep(const GpuCase& what, Settings point, size_t clients, std::shared_ptr<GpuCensus> census)
      : what_(what), point_(std::move(point)), clients_(clients), census_(std::move(census)) {}

  Params params() const {
    Params params;
    params.set("clients", uint64_t{clients_});
    if (!what_.variant.empty()) params.set("case", what_.variant);
    if (point_.given("devices")) params.set("devices", join(point_.values("devices"), ","));
    if (what_.arrays > 0 && point_.given("size")) params.set("size", point_.number("size"));
    return params;
  }

  void preflight(Session& session) const { size_for(session, able_devices(session)); }

  void run(Session& session) const {
    const FleetGpus fleet = able_devices(session);
    if (fleet.empty()) return;
    const uint64_t size = size_for(session, fleet);
    Group phase{.test = "gpu." + what_.test,
                .params = params(),
                .unit = what_.unit,
                .duration = point_.duration("duration"),
                .stonewall = false};
    if (size > 0 && !point_.given("size")) phase.params.set("size", size);
    for (const auto& [host, devices] : fleet)
      phase.jobs.push_back({host, pack(job(devices, size))});

    publish_repeated(session, point_, [&](const Emit& emit) {
      std::erase_if(phase.jobs, [live = session.live_hosts()](const Assignment& job) {
        return !std::ranges::binary_search(live, job.host);
      });
      const GroupRecord record = session.run(phase);
      pb::Measurement result = measure_gpus(phase, record, fleet);
      if (what_.job == pb::GpuJob::TRIAD) find_in_cache(result, session, fleet, size);
      name_slow_gpus(result, record, point_.percent("margin") / 100, [&] {
        Group again = phase;
        again.leave_unmeasured("retesting " + phase.test);
        return measure_gpus(again, session.run(again), fleet);
      });
      emit(std::move(result));
    });
  }

 private:
  // What the user asked for by name must run on every device. A default leaves out those that
  // can't.
  FleetGpus able_devices(Session& session) const {
    FleetGpus fleet = census_->devices(session, clients_);
    if (what_.job != pb::GpuJob::FLOPS_F64) return fleet;
    for (auto& [host, devices] : fleet) {
      const std::string& name = session.hosts()[host].name;
      std::erase_if(devices, [&](const auto& entry) {
        const auto& [index, device] = entry;
        if (device.has_f64()) return false;
        if (point_.given("case")) {
          throw bad_input(gpu_label(index, device.name(), device.bus_address()) +
                          " has no f64; use --case f32, or choose others with --devices")
              .on_host(name);
        }
        session.note(fmt::format("f64 is left out on each {}, which has none", device.name()));
        return true;
      });
    }
    std::erase_if(fleet, [](const auto& entry) { return entry.second.empty(); });
    return fleet;
  }

  // One size for all, so that devices compare. The default fits the smallest.
  uint64_t size_for(const Session& session, const FleetGpus& fleet) const {
    if (what_.arrays == 0) return 0;
    const bool given = point_.given("size");
    uint64_t array = given ? point_.number("size") / what_.arrays : what_.usual_array_bytes;
    for (const auto& [host, devices] : fleet) {
      for (const auto& [index, device] : devices) {
        const uint64_t most =
            std::min(device.largest_buffer_bytes(), device.memory_bytes() / what_.arrays);
        if (!given) array = std::min(array, std::bit_floor(most / 2));
        if (array <= most) continue;
        throw bad_input(fmt::format("{} has room for {} in {}; lower --size",
                                    gpu_label(index, device.name(), device.bus_address()),
                                    format_bytes(static_cast<double>(most * what_.arrays)),
                                    "gpu." + what_.test))
            .on_host(session.hosts()[host].name);
      }
    }
    return std::max(array / kGpuPage, uint64_t{1}) * kGpuPage * what_.arrays;
  }

  pb::GpuJob job(const HostGpus& devices, uint64_t size) const {
    pb::GpuJob job;
    job.set_test(what_.job);
    job.set_any_type(point_.text("device-type") == "any");
    for (const auto& [index, device] : devices) job.add_devices(index);
    job.set_size(size);
    job.set_warmup_ns(point_.duration("warmup").count());
    return job;
  }

  static void find_in_cache(pb::Measurement& result, const Session& session, const FleetGpus& fleet,
                            uint64_t size) {
    std::vector<std::string> names;
    for (const auto& [host, devices] : fleet) {
      const auto holds_much = [&](const auto& each) {
        return size < 4 * each.second.cache_bytes();
      };
      if (std::ranges::any_of(devices, holds_much)) names.push_back(session.hosts()[host].name);
    }
    if (names.empty()) return;
    add_finding(result, "small-gpu-arrays", {}, names);
  }

  const GpuCase& what_;
  Settings point_;
  size_t clients_;
  std::shared_ptr<GpuCensus> census_;
};

// An option that none of the chosen tests takes would be ignored in silence.
void check_gpu_settings(const Settings& settings) {
  const std::vector<std::string> tests = settings.values("tests");
  if (settings.given("case") && std::ranges::count(tests, "flops") == 0) {
    throw bad_input("only flops has cases; add it to --tests, or drop --case");
  }
  const auto is_sized = [&](const GpuCase& what) {
    return what.arrays > 0 && std::ranges::count(tests, what.test) > 0;
  };
  if (settings.given("size") && std::ranges::none_of(gpu_cases(), is_sized)) {
    throw bad_input("none of these tests takes --size; drop it or change --tests");
  }
  for (const uint64_t size : settings.numbers("size")) {
    if (size % kGpuPage == 0) continue;
    throw bad_input(fmt::format("--size {} is not whole pages; give a multiple of 4k", size));
  }
}

bool is_chosen_case(const GpuCase& what, const Settings& settings) {
  if (!settings.given("case")) return true;
  if (what.variant.empty()) return settings.given("tests");
  return std::ranges::count(settings.values("case"), what.variant) > 0;
}

Plan make_gpu_plan(const Settings& settings, size_t hosts, bool where_found) {
  check_gpu_settings(settings);
  const auto census = std::make_shared<GpuCensus>(settings, where_found);
  Plan plan;
  for (const std::string& test : settings.values("tests")) {
    for (const GpuCase& what : gpu_cases()) {
      if (what.test != test || !is_chosen_case(what, settings)) continue;
      for (const Settings& point : settings.sweep()) {
        // A sweep of sizes runs a test that has none once.
        if (what.arrays == 0 && point.number("size") != settings.number("size")) continue;
        const GpuStep step(what, point, client_count(point, hosts), census);
        plan.push_back({.tests = {{"gpu." + test, what.unit, what.unit != Unit::kFlopsPerSecond}},
                        .params = step.params(),
                        .preflight = [step](Session& session) { step.preflight(session); },
                        .run = [step](Session& session) { step.run(session); },
                        .repeats = point.number("repeat")});
      }
    }
  }
  return plan;
}

}  // namespace

Option device_type_option() {
  return Option::choice("device-type", "Which OpenCL devices count; any admits processors",
                        {"gpu", "any"})
      .by_default("gpu");
}

Family gpu_family() {
  return {.name = "gpu",
          .summary = "Arithmetic, memory, PCIe and launches on every GPU, with any slow one named",
          .examples = {"lockstep gpu",
                       "lockstep gpu --tests upload,download --hostfile nodes --launch ssh",
                       "lockstep gpu --tests flops --case f32 --duration 10m"},
          .options = gpu_options(),
          .make_plan = [](const Settings& settings, const std::vector<HostSpec>& hosts) {
            return make_gpu_plan(settings, hosts.size(), false);
          }};
}

Plan make_gpu_survey_plan(const Settings& settings, const std::vector<HostSpec>& hosts) {
  return make_gpu_plan(settings, hosts.size(), true);
}

bool any_host_lists_gpus(const Session& session) {
  return std::ranges::any_of(session.live_hosts(),
                             [&](size_t host) { return lists_gpus(session.welcome(host)); });
}

}  // namespace lockstep
