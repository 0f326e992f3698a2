#include "controller/service/schedules.h"

#include <fmt/chrono.h>
#include <fmt/format.h>
#include <filesystem>

#include "common/text.h"
#include "controller/events/run_event.h"
#include "controller/model/run_status.h"
#include "controller/service/recurrence.h"
#include "controller/store/labels.h"

namespace lockstep {
namespace {

constexpr int64_t kMostSchedules = 1000;
// A turn that is this late fell while the service was down.
constexpr Nanos kMissedAfter = 1min;
constexpr Nanos kLeastTimeBetweenIdleRuns = 20s;

int64_t epoch_ns(WallTime time) { return Nanos(time.time_since_epoch()).count(); }

// "Europe/Paris", or else "CET, UTC+0100".
std::string own_time_zone() {
  std::error_code unlinked;
  const std::string path = std::filesystem::read_symlink("/etc/localtime", unlinked);
  const size_t name_at = path.find("zoneinfo/");
  if (std::getenv("TZ") == nullptr && name_at != std::string::npos) return path.substr(name_at + 9);
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  ::localtime_r(&now, &local);
  return fmt::format("{0:%Z}, UTC{0:%z}", local);
}

}  // namespace

void Schedules::save(pb::Schedule& schedule, WallTime now) {
  const WallTime due = schedule.paused() ? WallTime::max() : next_turn(schedule.when(), now);
  schedule.set_next(schedule.paused() ? "" : utc_text(due));
  database_.run("REPLACE INTO schedules VALUES (?, ?, ?)",
                {schedule.name(), epoch_ns(due), Database::Blob{schedule.SerializeAsString()}});
}

pb::Schedule Schedules::named(const std::string& name) {
  for (const std::string& bytes :
       database_.texts("SELECT schedule FROM schedules WHERE name = ?", {name}))
    return database_.decode<pb::Schedule>(bytes);
  throw bad_input(
      fmt::format("there is no schedule '{}'; see 'lockstep schedule'", name.substr(0, 60)));
}

void Schedules::put(pb::Schedule schedule, const std::string& owner) {
  const std::string name = schedule.name();
  if (database_.integer("SELECT count(*) FROM schedules WHERE name != ?", {name}) >= kMostSchedules)
    throw bad_input(fmt::format("there are {} schedules, the limit; remove some", kMostSchedules));
  const bool exists =
      database_.integer("SELECT count(*) FROM schedules WHERE name = ?", {name}) > 0;
  const pb::Schedule other = exists ? named(name) : pb::Schedule();
  if (exists && !schedule.replace()) {
    throw Error(ExitStatus::kBadInput,
                fmt::format("{} already has a schedule named {} ({}); give another name, or add "
                            "--replace",
                            other.owner(), name, other.when()),
                EEXIST);
  }
  schedule.clear_replace();
  pb::Submission& submission = *schedule.mutable_submission();
  (*submission.mutable_labels())["schedule"] = name;
  submission.set_gives_way(is_whenever_idle(schedule.when()));
  if (submission.gives_way()) (*submission.mutable_labels())[kStandingLabel] = "yes";
  queue_.dry_run(schedule.submission());
  schedule.set_owner(owner);
  schedule.set_paused(other.paused());
  schedule.set_last_run_id(other.last_run_id());
  schedule.clear_last_ended();
  schedule.clear_note();
  save(schedule, std::chrono::system_clock::now());
}

void Schedules::remove(const std::string& name, const std::string& who) {
  const bool gives_way = named(name).submission().gives_way();
  database_.run("DELETE FROM schedules WHERE name = ?", {name});
  if (const auto run = queue_.run_of(name);
      run && (has_status(*run, RunStatus::kQueued) || gives_way))
    queue_.cancel(run->id(), who);
  for (const char* subject : {"schedule ", "turns of "}) events_.set_state(subject + name, "");
}

void Schedules::submit(pb::Schedule& schedule, const std::string& owner) {
  if (const auto run = queue_.run_of(schedule.name()))
    throw bad_input(
        fmt::format("its last run had not ended; wait for {}, or cancel it", run->id()));
  schedule.set_last_run_id(queue_.submit(schedule.submission(), owner, schedule.name()).id());
  schedule.clear_note();
}

void Schedules::act(const std::string& name, const std::string& action, const std::string& who) {
  pb::Schedule schedule = named(name);
  if (action == "run") {
    submit(schedule, who);
    database_.run("UPDATE schedules SET schedule = ? WHERE name = ?",
                  {Database::Blob{schedule.SerializeAsString()}, name});
    return;
  }
  if (action != "pause" && action != "resume")
    throw bad_input("a schedule's action is pause, resume or run; give one of those");
  if (schedule.paused() == (action == "pause")) return;
  schedule.set_paused(action == "pause");
  if (const auto run = queue_.run_of(name);
      run && schedule.paused() && schedule.submission().gives_way())
    queue_.cancel(run->id(), who);
  save(schedule, std::chrono::system_clock::now());
}

pb::Schedules Schedules::set(pb::Schedule schedule, const std::string& owner) {
  if (schedule.name().empty()) return list();
  const std::scoped_lock lock(mutex_);
  const std::string name = schedule.name();
  check_plain_name("schedule", name);
  std::string done = "set";
  if (schedule.has_action()) {
    act(name, schedule.action(), owner);
    done = schedule.action() == "run" ? "run" : schedule.action() + "d";
  } else if (schedule.when().empty()) {
    remove(name, owner);
    done = "removed";
  } else {
    check_recurrence(schedule.when());
    put(std::move(schedule), owner);
  }
  log_event(fmt::format("schedule {}: {} by {}", name, done, owner));
  return list();
}

pb::Schedules Schedules::list() {
  pb::Schedules all;
  for (const std::string& bytes : database_.texts("SELECT schedule FROM schedules ORDER BY name")) {
    pb::Schedule& schedule = *all.add_schedules() = database_.decode<pb::Schedule>(bytes);
    pb::RunQuery query;
    (*query.mutable_filter()->mutable_labels())["schedule"] = schedule.name();
    query.set_limit(2);
    const pb::RunList latest = store_.list(query);
    const auto ended = std::ranges::find_if(latest.runs(), [](const pb::RunSummary& run) {
      return !has_status(run, RunStatus::kQueued) && !has_status(run, RunStatus::kRunning);
    });
    if (ended != latest.runs().end()) *schedule.mutable_last_ended() = *ended;
  }
  all.set_time_zone(printable(own_time_zone()));
  return all;
}

void Schedules::take_turns(WallTime now) {
  const std::scoped_lock lock(mutex_);
  std::vector<std::pair<pb::Schedule, Nanos>> due;
  database_.run("SELECT schedule, due FROM schedules WHERE due <= ? ORDER BY due", {epoch_ns(now)},
                [&](const Database::Row& row) {
                  due.emplace_back(database_.decode<pb::Schedule>(row.text(0)),
                                   Nanos(epoch_ns(now) - row.integer(1)));
                });
  for (auto& [schedule, lateness] : due) {
    const bool stands = schedule.submission().gives_way();
    if (stands && (queue_.run_of(schedule.name()) || now < rests_until_[schedule.name()])) continue;
    // One that fails at once must not fill the history.
    if (stands) rests_until_[schedule.name()] = now + kLeastTimeBetweenIdleRuns;
    std::string why_missed =
        stands || lateness < kMissedAfter ? "" : "the service was down, so it runs now";
    try {
      revoked_.refuse(schedule.owner());
      submit(schedule, schedule.owner());
    } catch (const Error& error) {
      why_missed = error.what();
      schedule.set_note(printable(fmt::format("no run at {}: {}", utc_text(now), error.what())));
      log_event(fmt::format("schedule {}: {}", schedule.name(), schedule.note()));
    }
    const bool was_missing =
        !events_.set_state("turns of " + schedule.name(), why_missed.empty() ? "" : "missed")
             .empty();
    if (!why_missed.empty() && !was_missing) {
      events_.raise(
          make_event("schedule-missed", fmt::format("The schedule {} missed its turn at {}: {}.",
                                                    schedule.name(), schedule.next(), why_missed)),
          "/schedules");
    }
    save(schedule, now);
  }
}

}  // namespace lockstep
