#include "controller/service/event_log.h"

#include "common/error.h"
#include "controller/service/journal.h"

namespace lockstep {
namespace {

constexpr int64_t kMostKeptEvents = 10'000;

void write_if_possible(Database& database, const std::string& sql, const Database::Values& values) {
  try {
    database.run(sql, values);
  } catch (const Error& error) {
    log_event(error.what());
  }
}

}  // namespace

EventLog::EventLog(Database& database, const Settings& settings)
    : database_(database), announcer_(settings, log_event) {
  database_.run("SELECT subject, state FROM announced", {},
                [&](const Database::Row& row) { states_[row.text(0)] = row.text(1); });
}

void EventLog::raise(pb::Event event, const std::string& view) {
  event.set_link(page_ + view);
  log_event(event.event() + ": " + event.text());
  announcer_.announce(event);
  write_if_possible(database_, "INSERT INTO events (event) VALUES (?)",
                    {Database::Blob{event.SerializeAsString()}});
  write_if_possible(database_,
                    "DELETE FROM events WHERE number <= (SELECT max(number) FROM events) - ?",
                    {kMostKeptEvents});
}

pb::Events EventLog::latest(uint32_t limit) {
  pb::Events all;
  for (const std::string& bytes :
       database_.texts("SELECT event FROM events ORDER BY number DESC LIMIT ?", {int64_t{limit}}))
    *all.add_events() = database_.decode<pb::Event>(bytes);
  return all;
}

std::string EventLog::state_of(const std::string& subject) {
  const std::scoped_lock lock(mutex_);
  return states_.contains(subject) ? states_.at(subject) : "";
}

std::string EventLog::set_state(const std::string& subject, const std::string& state) {
  std::unique_lock lock(mutex_);
  std::string before = std::exchange(states_[subject], state);
  lock.unlock();
  if (before != state)
    write_if_possible(database_, "REPLACE INTO announced VALUES (?, ?)", {subject, state});
  return before;
}

}  // namespace lockstep
