#include "controller/report/device_table.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "common/statistics.h"
#include "common/text.h"
#include "controller/analysis/figure_facts.h"
#include "controller/report/params.h"
#include "controller/report/table.h"

namespace lockstep {
namespace {

constexpr size_t kMostDevicesListed = 32;

using DeviceColumns = std::vector<std::pair<std::string, const pb::Measurement*>>;

DeviceColumns device_columns(const pb::Result& result) {
  DeviceColumns columns;
  for (const pb::Measurement& m : result.results()) {
    if (std::ranges::all_of(m.hosts(), [](const auto& host) { return host.devices().empty(); })) {
      continue;
    }
    const std::string title(
        trim(printable(name_in_family(m.test())) + " " + format_param(m, "case")));
    std::erase_if(columns, [&](const auto& column) { return column.first == title; });
    columns.emplace_back(title, &m);
  }
  return columns;
}

std::string device_ranges(const pb::Result& result) {
  Table table({"test", "model", "devices", "least", "median", "most"}, 2);
  for (const auto& [title, m] : device_columns(result)) {
    std::map<std::string, std::vector<double>> models;
    for (const pb::HostFigure& host : m->hosts()) {
      for (const pb::DeviceFigure& device : host.devices()) {
        if (device.has_value()) models[device.name()].push_back(device.value());
      }
    }
    for (auto& [model, values] : models) {
      std::ranges::sort(values);
      table.add({title, printable(model), std::to_string(values.size()),
                 format_figure(*m, values.front()), format_figure(*m, median(values)),
                 format_figure(*m, values.back())});
    }
  }
  return table.render("  ");
}

}  // namespace

std::vector<std::vector<std::string>> device_rows(const pb::Result& result) {
  const DeviceColumns columns = device_columns(result);
  if (columns.empty()) return {};
  std::vector<std::vector<std::string>> rows = {{"host", "device", "bus address"}};
  std::map<std::pair<std::string, uint32_t>, size_t> places;
  for (const auto& [title, m] : columns) {
    rows[0].push_back(title);
    for (const pb::HostFigure& host : m->hosts()) {
      for (const pb::DeviceFigure& device : host.devices()) {
        const auto [place, is_new] = places.try_emplace({host.name(), device.index()}, rows.size());
        if (is_new) {
          rows.push_back({printable(host.name()),
                          fmt::format("{}: {}", device.index(), printable(device.name())),
                          printable(device.bus_address())});
          rows.back().resize(kDeviceNamingColumns + columns.size(), "-");
        }
        if (!device.has_value()) continue;
        rows[place->second][rows[0].size() - 1] = format_figure(*m, device.value());
      }
    }
  }
  return rows;
}

std::string render_devices(const pb::Result& result) {
  const auto rows = device_rows(result);
  if (rows.empty()) return "";
  if (rows.size() > kMostDevicesListed + 1) return "\nDevices\n" + device_ranges(result);
  return "\nDevices\n" + table_of_rows(rows, kDeviceNamingColumns).render("  ");
}

}  // namespace lockstep
