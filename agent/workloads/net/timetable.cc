#include "agent/workloads/net/timetable.h"

#include <map>

namespace lockstep {
namespace {

class TaskSequence final : public Task {
 public:
  explicit TaskSequence(std::vector<std::unique_ptr<Task>> tasks) : tasks_(std::move(tasks)) {}

  void run() override {
    for (const std::unique_ptr<Task>& task : tasks_) task->run();
  }

 private:
  std::vector<std::unique_ptr<Task>> tasks_;
};

}  // namespace

std::vector<std::vector<int>> seat_ends(const pb::NetJob& job) {
  std::map<std::pair<int, uint32_t>, int> taken_in_turn;
  std::map<std::pair<int, int>, size_t> seat_of;
  std::vector<std::vector<int>> seats;
  for (int place = 0; place < job.ends_size(); ++place) {
    const pb::NetJob::End& end = job.ends(place);
    const int nth = taken_in_turn[{end.role(), job.turn_ns() > 0 ? end.turn() : 0}]++;
    const auto [seat, is_new] = seat_of.try_emplace({end.role(), nth}, seats.size());
    if (is_new) seats.emplace_back();
    seats[seat->second].push_back(place);
  }
  return seats;
}

std::unique_ptr<Task> one_after_another(std::vector<std::unique_ptr<Task>> tasks) {
  return std::make_unique<TaskSequence>(std::move(tasks));
}

void drop_progress_logs(pb::Record& record) {
  const auto keep_last = [](auto& log) {
    if (!log.empty()) log.erase(log.begin(), log.end() - 1);
  };
  for (pb::Lane& lane : *record.mutable_lanes()) {
    for (pb::Track& track : *lane.mutable_tracks()) {
      keep_last(*track.mutable_log_ns());
      keep_last(*track.mutable_log_ops());
      keep_last(*track.mutable_log_bytes());
    }
  }
}

}  // namespace lockstep
