#include "agent/core/run_context.h"

#include "common/text.h"

namespace lockstep {

void RunContext::owe(const std::string& subject, const google::protobuf::Message& undo) {
  pb::Duty duty;
  duty.set_subject(printable(subject));
  *duty.mutable_undo() = pack(undo);
  update(duty);
}

void RunContext::discharge(const std::string& subject) {
  pb::Duty duty;
  duty.set_subject(printable(subject));
  update(duty);
}

void RunContext::update(const pb::Duty& duty) {
  pb::Report report;
  *report.mutable_duty() = duty;
  send(report);
  const std::scoped_lock lock(mutex_);
  update_duties(duties_, duty);
}

std::vector<pb::Duty> RunContext::duties() const {
  const std::scoped_lock lock(mutex_);
  return {duties_.rbegin(), duties_.rend()};
}

void RunContext::watch_headway(const std::string& name, std::function<uint64_t()> counter) {
  const std::scoped_lock lock(mutex_);
  headway_counters_[name] = std::move(counter);
}

uint64_t RunContext::headway() const {
  const std::scoped_lock lock(mutex_);
  uint64_t total = 0;
  for (const auto& [name, counter] : headway_counters_) total += counter();
  return total;
}

void update_duties(std::vector<pb::Duty>& duties, const pb::Duty& duty) {
  std::erase_if(duties, [&](const pb::Duty& held) { return held.subject() == duty.subject(); });
  if (duty.has_undo()) duties.push_back(duty);
}

}  // namespace lockstep
