#include "controller/frontends/iozone/figures.h"

#include <algorithm>

#include "common/units.h"

namespace lockstep::iozone {
namespace {

Cell cell_of(const pb::Measurement& measurement) { return cell_of_params(measurement.params()); }

// A result groups workers by host, and a client file may mix its hosts' lines.
std::vector<const pb::WorkerFigure*> workers_by_number(const Request& request,
                                                       const pb::Measurement& measurement) {
  std::vector<const pb::WorkerFigure*> workers;
  std::map<std::string, int> taken;
  for (uint64_t number = 0; number < cell_of(measurement).workers; ++number) {
    const auto host = std::ranges::find_if(measurement.hosts(), [&](const pb::HostFigure& figure) {
      return !request.cluster() || figure.name() == request.clients[number].host;
    });
    if (host == measurement.hosts().end()) continue;
    if (const int next = taken[host->name()]++; next < host->workers_size()) {
      workers.push_back(&host->workers(next));
    }
  }
  return workers;
}

Figure figure_of(const Request& request, const pb::Measurement& measurement) {
  const auto record_bytes = static_cast<double>(cell_of(measurement).record_kib * kKiB);
  const double unit_bytes = request.has("O") || request.has("N") ? record_bytes : kKiB;
  const double think_s = request.has("+J") ? 0 : to_seconds(request.think);
  Figure figure;
  double total = 0;
  for (const pb::WorkerFigure* worker : workers_by_number(request, measurement)) {
    const double amount = worker->bytes() / unit_bytes;
    const double rate = amount / std::max(worker->seconds() - (worker->ops() * think_s), 1e-9);
    figure.workers.push_back({amount, rate});
    figure.children_see += rate;
    figure.wall_s = std::max(figure.wall_s, worker->seconds());
    figure.cpu_s += worker->cpu_seconds();
    total += amount;
  }
  figure.parent_sees = total / std::max(measurement.evidence().at(kUntilSettled), 1e-9);
  return figure;
}

}  // namespace

void Figures::add(const pb::Measurement& measurement) {
  if (!measurement.has_value()) return;
  figures_[{measurement.test(), cell_of(measurement)}] = figure_of(request_, measurement);
}

const Figure* Figures::find(const Pass& pass, const Cell& cell) const {
  const auto found = figures_.find({pass.work().test(), cell});
  return found == figures_.end() ? nullptr : &found->second;
}

uint64_t table_value(const Request& request, const Figure* figure) {
  if (figure == nullptr) return 0;
  const double value = request.has("N") ? 1e6 / figure->children_see : figure->children_see;
  return static_cast<uint64_t>(std::clamp(value, 1.0, 1e18));
}

}  // namespace lockstep::iozone
