#include "controller/families/gpu/gpu_results.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "common/gpu_label.h"
#include "common/units.h"
#include "controller/analysis/findings.h"
#include "controller/analysis/measure.h"
#include "controller/analysis/suspects.h"

namespace lockstep {
namespace {

// A device that ran our commands for less of the time than this was shared, or kept waiting.
constexpr double kLeastBusyShare = 0.8;
// Over less time than this, one late command makes a device look slow.
constexpr double kLeastComparedSeconds = 0.2;

// A host's name, and a device's place among that host's figures.
using GpuKey = std::pair<std::string, int>;

std::string label_of_figure(const pb::DeviceFigure& device) {
  return gpu_label(device.index(), device.name(), device.bus_address());
}

std::string reduced_link_of(const HostRecord& host, int worker) {
  const auto detail = unpack<pb::GpuDetail>(host.record.detail());
  return worker < detail.devices_size() ? detail.devices(worker).reduced_link() : "";
}

std::optional<double> device_value(const pb::Measurement& result, const HostRecord& host,
                                   const Trace& trace) {
  if (result.unit() == "ns") {
    const auto& lanes = host.record.lanes();
    const auto lane =
        std::ranges::find(lanes, std::to_string(trace.track().worker()), &pb::Lane::name);
    Histogram latency;
    if (lane != lanes.end()) latency.merge(lane->latency());
    return latency.count() > 0 ? std::optional(latency.percentile(0.5)) : std::nullopt;
  }
  const double from_s = result.headline() == "together" ? result.timeline().last_start_s() : 0;
  const auto counting = result.unit() == "B/s" ? Trace::Counting::kBytes : Trace::Counting::kOps;
  return trace.between(from_s, from_s + result.window_s(), counting) / result.window_s();
}

void find_idle_device(pb::Measurement& result, const std::string& host,
                      const pb::DeviceFigure& device, double busy_share) {
  if (busy_share >= kLeastBusyShare || result.window_s() < kLeastComparedSeconds) return;
  add_finding(result, "gpu-shared",
              {{"device", label_of_figure(device)}, {"busy_share", busy_share}}, {host});
}

// The values of each model's devices.
std::map<std::string, std::map<GpuKey, double>> values_by_model(const pb::Measurement& result) {
  std::map<std::string, std::map<GpuKey, double>> models;
  for (const pb::HostFigure& host : result.hosts()) {
    for (int place = 0; place < host.devices_size(); ++place) {
      const pb::DeviceFigure& device = host.devices(place);
      if (device.value() > 0) models[device.name()][{host.name(), place}] = device.value();
    }
  }
  return models;
}

}  // namespace

pb::Measurement measure_gpus(const Group& phase, const GroupRecord& record,
                             const FleetGpus& fleet) {
  pb::Measurement result = measure(phase, record);
  for (size_t position = 0; position < record.hosts.size(); ++position) {
    if (!fleet.contains(record.hosts[position].host)) continue;
    for (const auto& [index, facts] : fleet.at(record.hosts[position].host)) {
      pb::DeviceFigure& device = *result.mutable_hosts(static_cast<int>(position))->add_devices();
      device.set_index(index);
      device.set_name(printable(facts.name()));
      device.set_bus_address(printable(facts.bus_address()));
    }
  }
  const bool transfers = phase.test == "gpu.upload" || phase.test == "gpu.download";
  for (const Trace& trace : traces_of(record, std::nullopt)) {
    const HostRecord& host = record.hosts[trace.host_position()];
    const auto detail = unpack<pb::GpuDetail>(host.record.detail());
    auto& devices =
        *result.mutable_hosts(static_cast<int>(trace.host_position()))->mutable_devices();
    const int worker = static_cast<int>(trace.track().worker());
    if (worker >= devices.size() || worker >= detail.devices_size()) continue;
    pb::DeviceFigure& device = devices[worker];
    if (const auto value = device_value(result, host, trace)) device.set_value(*value);
    if (result.unit() == "ns") continue;

    const double busy_share = to_seconds(Nanos(detail.devices(worker).busy_ns())) / trace.seconds();
    (*device.mutable_evidence())["busy_share"] = busy_share;
    // Between small transfers a device is idle by nature.
    if (!transfers) find_idle_device(result, host.name, device, busy_share);
    if (const std::string& link = detail.devices(worker).reduced_link();
        transfers && !link.empty()) {
      result.add_notes(printable(fmt::format("on {}, the PCIe link of {} ran at {}", host.name,
                                             label_of_figure(device), link)));
    }
  }
  if (result.unit() == "ns") {
    // A median doesn't depend on when the workers began.
    withdraw_findings(result, "late-start");
  }
  return result;
}

void name_slow_gpus(pb::Measurement& result, const GroupRecord& record, double margin,
                    const std::function<pb::Measurement()>& retest) {
  if (!result.has_value() || result.window_s() < kLeastComparedSeconds) return;
  const Yardstick yardstick{.higher_is_better = result.unit() != "ns", .margin = margin};
  const auto host_of = [&](const GpuKey& key) {
    return std::ranges::find(record.hosts, key.first, &HostRecord::name) - record.hosts.begin();
  };
  const auto label = [&](const GpuKey& key) {
    return label_of_figure(result.hosts(static_cast<int>(host_of(key))).devices(key.second));
  };
  // Every device runs again, since a limit of power or of a shared link shows only then.
  std::optional<std::map<std::string, std::map<GpuKey, double>>> retested;
  for (const auto& [model, values] : values_by_model(result)) {
    Suspects<GpuKey> suspects(values, yardstick);
    for (const GpuKey& key : suspects.all()) {
      if (!retested) retested = values_by_model(retest());
      if (!(*retested)[model].contains(key)) continue;
      const Suspects<GpuKey> again(retested->at(model), yardstick);
      if (!again.all().contains(key)) {
        suspects.clear(key);
        continue;
      }
      suspects.confirm(key);
      const std::string link = reduced_link_of(record.hosts[host_of(key)], key.second);
      add_finding(result, link.empty() ? Cause("slow-gpu") : Cause("slow-gpu-link"),
                  {{"device", label(key)},
                   {"first_share", suspects.speed_of(key)},
                   {"retested_share", again.speed_of(key)},
                   {"link", link}},
                  {key.first});
    }
    suspects.add_notes(result, [&](const GpuKey& key) { return key.first + " " + label(key); });
  }
}

}  // namespace lockstep
