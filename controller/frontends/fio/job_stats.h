#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "controller/frontends/fio/job_list.h"
#include "controller/frontends/fio/latencies.h"
#include "proto/result.pb.h"

// A result, added up in the ways that fio reports.
namespace lockstep::fio {

// Of a rate, over the whole steps of a run.
struct Samples {
  double min = 0;
  double max = 0;
  double mean = 0;
  double stddev = 0;
  uint64_t count = 0;
};

// The work in one direction.
struct Flow {
  double bytes = 0;
  double ops = 0;
  // The longest that any of its workers took.
  double seconds = 0;
  Latencies latency;
  // They point into the result.
  std::vector<const pb::WorkerFigure*> workers;

  void add(const Flow& other);
  double bytes_per_s() const { return seconds > 0 ? bytes / seconds : 0; }
  double ops_per_s() const { return seconds > 0 ? ops / seconds : 0; }
  uint64_t milliseconds() const;
  // Of all its workers together, in KiB/s and in operations a second.
  Samples bandwidth_samples() const;
  Samples iops_samples() const;
};

// What fio calls a job in its output: one clone, a group of them, or all clients.
struct JobStats {
  // The first of those in it, whose settings shape the report.
  const Job* job = nullptr;
  std::string name;
  // Empty for all clients.
  std::string host;
  size_t clones = 1;
  // For a single clone: its place among those of its job.
  size_t clone = 0;
  // When its clock started, by its host's calendar.
  double began_unix_s = 0;
  // As in UnmetDemand: the first of those in it.
  int error = 0;
  // With steadystate: the figure whose evidence holds the verdict.
  const pb::Measurement* settling = nullptr;
  Flow read;
  Flow write;
  Flow trim;
  Latencies flushes;
  // The rest are sums over its clones.
  double seconds = 0;
  std::map<std::string, double> usage;

  void add(const JobStats& other);
  // In the order of Direction.
  std::array<const Flow*, 3> directions() const { return {&read, &write, &trim}; }
  // All directions as one.
  Flow mixed() const;
  // The flows that its job wants shown, under fio's names.
  std::vector<std::pair<std::string, Flow>> flows() const;
  double used(const std::string& what) const;
  // The percentage of operations at each depth, by fio's labels.
  std::vector<std::pair<std::string, double>> depths() const;
  // From the verdict on its steady state; 0 without one.
  double settled(const std::string& what) const;
  double cpu_percent(const std::string& what) const;
};

// One block device's counters over the whole run.
struct DeviceUse {
  std::string name;
  std::string host;
  // In the order of kDeviceFields.
  std::array<uint64_t, 7> counts{};
  double busy_percent = 0;
};
inline constexpr std::array kDeviceFields = {"read_ios",     "write_ios",  "read_merges",
                                             "write_merges", "read_ticks", "write_ticks",
                                             "in_queue"};

struct RunStats {
  // Each clone on each host.
  std::vector<JobStats> clones;
  // As the output lists them. With clients, each phase ends with their total.
  std::vector<JobStats> reported;
  // Their places, by host and group.
  std::map<std::pair<std::string, size_t>, std::vector<size_t>> reported_by_group;
  std::vector<DeviceUse> devices;
  bool has_clients = false;
  // The percentage of the hosts' CPU time that was idle, where it was measured.
  std::optional<double> idle_percent;

  // One flow of a host's whole group, by its name in JobStats::flows.
  std::vector<Flow> flows_of_group(const JobStats& member, const std::string& name) const;
  // The percentage of its group's bandwidth that the mean of this flow's samples is.
  double share_of_group(const JobStats& member, const std::string& name, const Flow& flow) const;
};

// Jobs that did not run to their end on every host are left out.
RunStats gather_stats(const JobList& list, const pb::Result& result, bool has_clients);

}  // namespace lockstep::fio
