#include "controller/frontends/iozone/latency_files.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <filesystem>
#include <fstream>

#include "common/descriptor.h"
#include "common/error.h"
#include "common/files.h"
#include "common/units.h"
#include "controller/frontends/iozone/places.h"

namespace lockstep::iozone {
namespace {

constexpr const char* kHistogramFile = "Iozone_histogram.txt";
// Both kinds begin so, which tells an earlier run's from a user's file.
constexpr std::string_view kLatencyHeading = "# Lockstep latencies";

void check_latency_file(const std::string& name) {
  std::error_code missing;
  if (std::filesystem::exists(name, missing)) {
    std::string line;
    if (!std::filesystem::is_regular_file(name, missing) ||
        (std::getline(std::ifstream(name), line) && !line.starts_with(kLatencyHeading))) {
      throw bad_input(fmt::format(
          "{} is not a file that Lockstep made, and would be overwritten; move it away", name));
    }
  }
  check_replaceable(name);
}

std::string latency_heading(const Pass& pass, const Cell& cell) {
  return fmt::format("{}: {}, {} kB file, {} kB records, {} at once\n", kLatencyHeading, pass.name,
                     cell.file_kib, cell.record_kib, cell.workers);
}

}  // namespace

std::string LatencyFiles::trace_name(const Pass& pass, size_t worker) const {
  return request_.throughput() ? fmt::format("Child_{}_{}.dat", worker, pass.latency_file)
                               : fmt::format("{}.dat", pass.latency_file);
}

void LatencyFiles::check() const {
  if (request_.has("+z")) check_latency_file(kHistogramFile);
  if (!request_.has("Q")) return;
  const uint64_t workers = most_workers(request_);
  for (const Pass* pass : selected_passes(request_)) {
    for (size_t worker = 0; worker < workers; ++worker) {
      check_latency_file(trace_name(*pass, worker));
    }
  }
}

void LatencyFiles::add_traces(const Pass& pass, const Cell& cell, const GroupRecord& record) {
  const std::vector<FileSpot> places = places_of(request_);
  for (const HostRecord& host : record.hosts) {
    const auto detail = unpack<pb::DiskDetail>(host.record.detail());
    int next = 0;
    for (size_t worker = 0; worker < cell.workers && next < detail.traces_size(); ++worker) {
      if (places[worker].host == host.host) add_trace(pass, cell, worker, detail.traces(next++));
    }
  }
}

void LatencyFiles::add_trace(const Pass& pass, const Cell& cell, size_t worker,
                             const pb::DiskDetail::Trace& trace) {
  std::string text = latency_heading(pass, cell) +
                     "# Offset in kB, latency in microseconds, transfer size in bytes\n";
  for (int i = 0; i < std::min(trace.offsets_size(), trace.latencies_ns_size()); ++i) {
    text += fmt::format("{:10} {:12.3f} {:10}\n", trace.offsets(i) / kKiB,
                        static_cast<double>(trace.latencies_ns(i)) / 1e3, cell.record_kib * kKiB);
  }
  append(trace_name(pass, worker), text);
}

void LatencyFiles::add_histogram(const Pass& pass, const Cell& cell,
                                 const pb::Measurement& measurement) {
  const pb::Distribution& histogram = measurement.latency_histogram();
  std::string text = latency_heading(pass, cell) + "# Latency in microseconds, operations\n";
  for (int i = 0; i < histogram.counts_size(); ++i) {
    text += fmt::format("{:12.3f} {:10.0f}\n", histogram.values_ns(i) / 1e3, histogram.counts(i));
  }
  append(kHistogramFile, text);
}

void LatencyFiles::append(const std::string& name, const std::string& text) {
  // Two blank lines end one of gnuplot's data sets.
  const std::string data_set = text + "\n\n";
  if (begun_.insert(name).second) {
    replace_file(name, data_set);
    return;
  }
  const Descriptor file(
      checked(::open(name.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC), "open", name));
  write_all(file.get(), data_set, name);
}

}  // namespace lockstep::iozone
