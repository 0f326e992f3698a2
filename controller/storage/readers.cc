#include "controller/storage/readers.h"

#include <fmt/format.h>

#include <numeric>

#include "controller/storage/cross_machine.h"

namespace lockstep {
namespace {

// For each worker, the place of the file that it takes. Only cold reads leave their own.
std::vector<size_t> places_to_take(const Session& session, const std::vector<WorkerFile>& files,
                                   const pb::FileJob& job, const TargetSurvey& targets) {
  std::vector<size_t> places(files.size());
  std::iota(places.begin(), places.end(), 0);
  if (job.source().access() != pb::FileJob::READ || !job.files().evict()) return places;
  const std::vector<size_t> live = session.live_hosts();
  std::map<size_t, std::vector<size_t>> workers_by_group;
  for (const size_t place : places) {
    const auto group = targets.mounts.groups.find(files[place].host);
    if (group != targets.mounts.groups.end() && std::ranges::binary_search(live, group->first)) {
      workers_by_group[group->second].push_back(place);
    }
  }
  for (const auto& [group, workers] : workers_by_group) {
    std::vector<std::string> machines;
    for (const size_t place : workers) {
      machines.push_back(session.welcome(files[place].host).machine_id());
    }
    const std::vector<size_t> writers = cross_machine_writers(machines);
    for (size_t i = 0; i < workers.size(); ++i) places[workers[i]] = workers[writers[i]];
  }
  return places;
}

}  // namespace

FileAssignment assign_files(const Session& session, const std::vector<WorkerFile>& files,
                            const pb::FileJob& job, const TargetSurvey& targets) {
  const std::vector<size_t> places = places_to_take(session, files, job, targets);
  FileAssignment assignment;
  for (size_t worker = 0; worker < files.size(); ++worker) {
    assignment[files[worker].host].push_back(places[worker]);
  }
  return assignment;
}

void describe_readers(pb::Measurement& measurement, const Session& session,
                      const std::vector<WorkerFile>& files, const pb::FileJob& job,
                      const TargetSurvey& targets) {
  size_t moved = 0;
  for (const auto& [reader, places] : assign_files(session, files, job, targets)) {
    for (const size_t place : places) {
      const size_t writer = files[place].host;
      if (writer == reader) continue;
      moved += session.welcome(writer).machine_id() != session.welcome(reader).machine_id() ? 1 : 0;
    }
  }
  if (moved == 0) return;
  (*measurement.mutable_method())["readers"] =
      fmt::format("{}on another machine than the writer", moved == files.size() ? "" : "partly ");
  if (moved == files.size()) return;
  measurement.add_notes(
      fmt::format("{} of {} were read on another machine; the rest had no reader there, and were "
                  "evicted from their own machine's cache",
                  moved, counted(files.size(), "file")));
}

}  // namespace lockstep
