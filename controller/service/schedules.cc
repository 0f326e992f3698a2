#include "controller/service/schedules.h"

#include <fmt/format.h>

#include "common/text.h"
#include "controller/service/recurrence.h"
#include "controller/store/labels.h"

namespace lockstep {
namespace {

constexpr int64_t kMostSchedules = 1000;

int64_t epoch_ns(WallTime time) { return Nanos(time.time_since_epoch()).count(); }

}  // namespace

void Schedules::save(pb::Schedule& schedule, WallTime now) {
  const WallTime due = next_turn(schedule.when(), now);
  schedule.set_next(utc_text(due));
  database_.run("REPLACE INTO schedules VALUES (?, ?, ?)",
                {schedule.name(), epoch_ns(due), Database::Blob{schedule.SerializeAsString()}});
}

pb::Schedules Schedules::set(pb::Schedule schedule, const std::string& owner) {
  if (schedule.name().empty()) return list();
  const std::scoped_lock lock(mutex_);
  const std::string name = schedule.name();
  check_plain_name("schedule", name);
  if (schedule.when().empty()) {
    if (database_.integer("SELECT count(*) FROM schedules WHERE name = ?", {name}) == 0) {
      throw bad_input(fmt::format("there is no schedule '{}'; see 'lockstep schedule'", name));
    }
    database_.run("DELETE FROM schedules WHERE name = ?", {name});
  } else {
    if (database_.integer("SELECT count(*) FROM schedules WHERE name != ?", {name}) >=
        kMostSchedules) {
      throw bad_input(
          fmt::format("there are {} schedules, the limit; remove some", kMostSchedules));
    }
    for (const std::string& bytes :
         database_.texts("SELECT schedule FROM schedules WHERE name = ?", {name})) {
      if (schedule.replace()) break;
      const auto other = database_.decode<pb::Schedule>(bytes);
      throw Error(ExitStatus::kBadInput,
                  fmt::format("{} already has a schedule named {} ({}); give another name, or add "
                              "--replace",
                              other.owner(), name, other.when()),
                  EEXIST);
    }
    schedule.clear_replace();
    schedule.mutable_submission()->mutable_labels()->insert({"schedule", name});
    queue_.dry_run(schedule.submission());
    schedule.set_owner(owner);
    schedule.clear_last_run_id();
    schedule.clear_note();
    save(schedule, std::chrono::system_clock::now());
  }
  log_event(fmt::format("schedule {}: {} by {}", name, schedule.when().empty() ? "removed" : "set",
                        owner));
  return list();
}

pb::Schedules Schedules::list() {
  pb::Schedules all;
  for (const std::string& bytes : database_.texts("SELECT schedule FROM schedules ORDER BY name")) {
    *all.add_schedules() = database_.decode<pb::Schedule>(bytes);
  }
  return all;
}

void Schedules::take_turns(WallTime now) {
  const std::scoped_lock lock(mutex_);
  for (const std::string& bytes : database_.texts(
           "SELECT schedule FROM schedules WHERE due <= ? ORDER BY due", {epoch_ns(now)})) {
    auto schedule = database_.decode<pb::Schedule>(bytes);
    try {
      revoked_.refuse(schedule.owner());
      if (queue_.holds_run_of(schedule.name())) throw failure("its last run had not ended");
      schedule.set_last_run_id(
          queue_.submit(schedule.submission(), schedule.owner(), schedule.name()).id());
      schedule.clear_note();
    } catch (const Error& error) {
      schedule.set_note(printable(fmt::format("no run at {}: {}", utc_text(now), error.what())));
      log_event(fmt::format("schedule {}: {}", schedule.name(), schedule.note()));
    }
    save(schedule, now);
  }
}

}  // namespace lockstep
