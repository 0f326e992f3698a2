#include <fmt/format.h>
#include "agent/probes/cgroup.h"
#include "agent/probes/gauges.h"
#include "agent/probes/kernel_text.h"
#include "common/files.h"
#include "common/text.h"

namespace lockstep {
namespace {

struct IoQuota {
  bool of_writes = false;
  bool of_bytes = false;
  double per_s = 0;
};

std::vector<IoQuota> io_quotas_on(const std::filesystem::path& device) {
  const std::string number = read_kernel_file(whole_disk(device) / "dev").value_or("");
  const auto limits_in = [&](const std::string& path) {
    for (const std::string& line : split(read_kernel_file(path).value_or(""), '\n')) {
      if (line.starts_with(number + " ")) return line.substr(number.size());
    }
    return std::string();
  };
  std::vector<IoQuota> quotas;
  for (const std::string& group : cgroup_directories("blkio")) {
    // Version 2 has "rbps=1000 wbps=max ...", and version 1 a file for each.
    const std::string all = limits_in(group + "/io.max");
    for (const std::string way : {"read", "write"}) {
      for (const std::string unit : {"bps", "iops"}) {
        const size_t named = all.find(way[0] + unit + "=");
        const std::string limit =
            named != std::string::npos
                ? all.substr(named + unit.size() + 2)
                : limits_in(fmt::format("{}/blkio.throttle.{}_{}_device", group, way, unit));
        if (const double per_s = std::strtod(limit.c_str(), nullptr); per_s > 0)
          quotas.push_back({way == "write", unit == "bps", per_s});
      }
    }
  }
  return quotas;
}

// `moved` is the change in the fields of the device's stat file.
void add_device_signals(const std::vector<double>& moved, const std::vector<IoQuota>& quotas,
                        double seconds, Signals& signals) {
  constexpr double kSector = 512;
  for (const IoQuota& quota : quotas) {
    const size_t first = quota.of_writes ? 4 : 0;
    // Requests that the kernel merged were each charged.
    const double used =
        quota.of_bytes ? moved[first + 2] * kSector : moved[first] + moved[first + 1];
    if (used / seconds / quota.per_s <= signals["io_quota_share"]) continue;
    signals["io_quota_share"] = used / seconds / quota.per_s;
    signals["io_quota_bytes_per_s"] = quota.of_bytes ? quota.per_s : 0;
    signals["io_quota_ops_per_s"] = quota.of_bytes ? 0 : quota.per_s;
  }
  const double requests = moved[0] + moved[4];
  const double busy = std::min(1.0, moved[9] / 1e3 / seconds);
  if (requests == 0 || busy < signals["device_busy_share"]) return;
  signals["device_busy_share"] = busy;
  signals["device_queue"] = moved[10] / 1e3 / seconds;
  signals["device_request_bytes"] = (moved[2] + moved[6]) * kSector / requests;
  signals["device_request_ns"] = moved[9] * 1e6 / requests;
}

}  // namespace

Gauge unwritten_gauge() {
  return []() -> Reading {
    return [](double /*seconds*/, Signals& signals) {
      signals["unwritten_bytes"] = static_cast<double>(unwritten_bytes());
    };
  };
}

Gauge device_gauge(const BlockDevices& devices) {
  constexpr size_t kStatFields = 11;
  std::vector<std::vector<IoQuota>> quotas;
  std::ranges::transform(devices, std::back_inserter(quotas), io_quotas_on);
  const auto read_stats = [devices] {
    std::vector<std::vector<uint64_t>> stats;
    for (const auto& device : devices)
      stats.emplace_back(read_numbers(whole_disk(device) / "stat")).resize(kStatFields);
    return stats;
  };
  return [quotas, read_stats]() -> Reading {
    return [quotas, read_stats, before = read_stats()](double seconds, Signals& signals) {
      const auto after = read_stats();
      for (size_t device = 0; device < before.size(); ++device) {
        std::vector<double> moved(kStatFields);
        for (size_t field = 0; field < kStatFields; ++field)
          moved[field] = static_cast<double>(after[device][field] -
                                             std::min(after[device][field], before[device][field]));
        add_device_signals(moved, quotas[device], seconds, signals);
      }
    };
  };
}

}  // namespace lockstep
