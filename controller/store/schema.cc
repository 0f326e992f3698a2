#include "controller/store/schema.h"

#include <fmt/format.h>

#include <array>

#include "common/error.h"

namespace lockstep {
namespace {

// Entry N takes the database from version N to the next. A released entry never changes.
constexpr std::array kMigrations = {R"(
  -- An index of the result files. Their names sort by time. A run in the queue has no stamp.
  CREATE TABLE runs (
    number INTEGER PRIMARY KEY, file TEXT NOT NULL UNIQUE, id TEXT NOT NULL, stamp TEXT NOT NULL,
    words TEXT NOT NULL, summary BLOB NOT NULL);
  CREATE INDEX runs_by_id ON runs (id);
  CREATE TABLE labels (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE, name TEXT NOT NULL, value TEXT NOT NULL,
    PRIMARY KEY (run, name)) WITHOUT ROWID;
  -- What was measured: a FigureHistory with no points.
  CREATE TABLE subjects (
    number INTEGER PRIMARY KEY, identity TEXT NOT NULL UNIQUE, test TEXT NOT NULL,
    description BLOB NOT NULL);
  CREATE TABLE figures (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE, subject INTEGER NOT NULL,
    point BLOB NOT NULL, PRIMARY KEY (run, subject)) WITHOUT ROWID;

  -- The service's own.
  CREATE TABLE queue (
    number INTEGER PRIMARY KEY AUTOINCREMENT, file TEXT NOT NULL UNIQUE, summary BLOB NOT NULL,
    submission BLOB NOT NULL);
  CREATE TABLE schedules (name TEXT PRIMARY KEY, due INTEGER NOT NULL, schedule BLOB NOT NULL);
  CREATE TABLE tokens (name TEXT PRIMARY KEY, digest TEXT NOT NULL UNIQUE, read_only INTEGER NOT NULL);
)",
                                    R"(
  -- Figures are known by what was asked for and where, so every run is indexed again.
  DROP TABLE figures;
  DROP TABLE subjects;
  UPDATE runs SET stamp = 'outdated' WHERE stamp != '';
  ALTER TABLE runs ADD COLUMN started TEXT NOT NULL DEFAULT '';
  -- The tests of plans, and the runs that tried each.
  CREATE TABLE requests (number INTEGER PRIMARY KEY, whole TEXT NOT NULL UNIQUE, place TEXT NOT NULL);
  CREATE TABLE attempts (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE, request INTEGER NOT NULL,
    failed INTEGER NOT NULL, PRIMARY KEY (run, request)) WITHOUT ROWID;
  CREATE TABLE subjects (
    number INTEGER PRIMARY KEY, identity TEXT NOT NULL UNIQUE, test TEXT NOT NULL,
    target TEXT NOT NULL, description BLOB NOT NULL);
  CREATE TABLE figures (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE, subject INTEGER NOT NULL,
    request INTEGER NOT NULL, point BLOB NOT NULL, PRIMARY KEY (run, subject)) WITHOUT ROWID;

  -- The service's events, and what it last said of each host, schedule and figure.
  CREATE TABLE events (number INTEGER PRIMARY KEY AUTOINCREMENT, event BLOB NOT NULL);
  CREATE TABLE announced (subject TEXT PRIMARY KEY, state TEXT NOT NULL) WITHOUT ROWID;
)"};

}  // namespace

void migrate_schema(Database& database, const std::string& path) {
  database.run("PRAGMA foreign_keys = ON");
  const auto version = [&] { return static_cast<size_t>(database.integer("PRAGMA user_version")); };
  if (version() == kMigrations.size()) return;
  database.transact([&] {
    if (version() > kMigrations.size()) {
      throw bad_input(
          fmt::format("{} has the newer schema {}, and this version reads {}; upgrade "
                      "Lockstep",
                      path, version(), kMigrations.size()));
    }
    for (size_t next = version(); next < kMigrations.size(); ++next) {
      database.run_script(kMigrations.at(next));
    }
    database.run(fmt::format("PRAGMA user_version = {}", kMigrations.size()));
  });
}

}  // namespace lockstep
