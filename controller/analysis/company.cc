#include "controller/analysis/company.h"

#include <fmt/format.h>
#include <algorithm>
#include <map>
#include <numeric>
#include <tuple>
#include "common/units.h"
#include "controller/analysis/findings.h"

namespace lockstep {
namespace {

constexpr double kLeastCompanyShare = 0.9;

using MovedBytes = uint64_t (pb::Record::*)() const;
// A machine, a scope and a name.
using SharedCounter = std::tuple<std::string, std::string, std::string>;

struct WorkSpan {
  Instant start = Instant::max();
  Instant end = Instant::min();
};

std::optional<WorkSpan> work_span_of(const GroupRecord& record) {
  WorkSpan span;
  for (const HostRecord& host : record.hosts) {
    for (const pb::Lane& lane : host.record.lanes()) {
      for (const pb::Track& track : lane.tracks()) {
        span.start =
            std::min(span.start, host.clock.to_common(instant_from_ns(track.start_at_ns())));
        span.end = std::max(span.end, host.clock.to_common(instant_from_ns(track.end_at_ns())));
      }
    }
  }
  return span.start <= span.end ? std::optional(span) : std::nullopt;
}

// What the group moved through each counter that it sees.
std::map<SharedCounter, double> traffic_by_counter(const GroupRecord& record,
                                                   std::string_view suffix, MovedBytes moved) {
  double everywhere = 0;
  for (const HostRecord& host : record.hosts)
    everywhere += static_cast<double>((host.record.*moved)());
  std::map<SharedCounter, double> traffic;
  for (const HostRecord& host : record.hosts) {
    for (const pb::Counter& counter : host.record.counters()) {
      if (counter.scope().empty() || !counter.name().ends_with(suffix)) continue;
      double& through = traffic[{host.machine_id, counter.scope(), counter.name()}];
      // An observer has no workers, and sees what all of them did.
      through = host.record.lanes().empty() ? everywhere
                                            : through + static_cast<double>((host.record.*moved)());
    }
  }
  return traffic;
}

void divide_counters(std::vector<GroupRecord>& records, std::string_view suffix, MovedBytes moved) {
  std::vector<std::map<SharedCounter, double>> own;
  std::map<SharedCounter, double> all;
  for (const GroupRecord& record : records) {
    for (const auto& [counter, bytes] : own.emplace_back(traffic_by_counter(record, suffix, moved)))
      all[counter] += bytes;
  }
  for (size_t group = 0; group < records.size(); ++group) {
    for (HostRecord& host : records[group].hosts) {
      for (pb::Counter& counter : *host.record.mutable_counters()) {
        const auto found = own[group].find({host.machine_id, counter.scope(), counter.name()});
        if (found == own[group].end() || all[found->first] == 0) continue;
        counter.set_value(counter.value() * found->second / all[found->first]);
      }
    }
  }
}

}  // namespace

void reckon_company(std::vector<GroupRecord>& records) {
  if (records.size() < 2) return;
  divide_counters(records, "_read_bytes", &pb::Record::read_bytes);
  divide_counters(records, "_written_bytes", &pb::Record::written_bytes);
  std::vector<std::optional<WorkSpan>> spans;
  std::ranges::transform(records, std::back_inserter(spans), work_span_of);
  for (size_t own = 0; own < records.size(); ++own) {
    for (size_t other = 0; other < records.size(); ++other) {
      const auto& ours = spans[own];
      const auto& theirs = spans[other];
      if (other == own || !ours || !theirs) continue;
      std::optional<Nanos>& left = records[own].company_left_after;
      left = std::min(left.value_or(Nanos::max()), theirs->end - ours->start);
    }
  }
}

void judge_company(pb::Measurement& measurement, const Group& group, const GroupRecord& record,
                   double ends_s) {
  if (!record.company_left_after) return;
  const double company_s = std::max(0.0, to_seconds(*record.company_left_after));
  if (company_s < kLeastCompanyShare * ends_s) {
    add_finding(measurement, "company-left",
                fmt::format("a test beside it ended after {} of its {}, so the figure is partly of "
                            "running without it; give them the same duration",
                            format_ns(company_s * 1e9), format_ns(ends_s * 1e9)));
  } else if (ends_s < kLeastCompanyShare * to_seconds(group.duration) &&
             company_s <= ends_s / kLeastCompanyShare) {
    measurement.add_notes(fmt::format("it stopped after {}, with the first test beside it to end",
                                      format_ns(ends_s * 1e9)));
  }
}

}  // namespace lockstep
