#include "controller/store/database.h"

#include <fmt/format.h>
#include <sqlite3.h>

#include "common/error.h"

namespace lockstep {
namespace {

constexpr int kLockPatienceMs = 30'000;

// The value outlives the statement, so SQLite need not copy it.
int bind_value(sqlite3_stmt* statement, int place, const Database::Value& value) {
  if (const auto* whole = std::get_if<int64_t>(&value)) {
    return sqlite3_bind_int64(statement, place, *whole);
  }
  if (const auto* real = std::get_if<double>(&value)) {
    return sqlite3_bind_double(statement, place, *real);
  }
  if (const auto* text = std::get_if<std::string>(&value)) {
    return sqlite3_bind_text64(statement, place, text->data(), text->size(), nullptr, SQLITE_UTF8);
  }
  const std::string& bytes = std::get<Database::Blob>(value).bytes;
  return sqlite3_bind_blob64(statement, place, bytes.data(), bytes.size(), nullptr);
}

std::string_view database_remedy(int code) {
  switch (code) {
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
      return "restore it, or move it away, and the list of runs is made again from the results";
    case SQLITE_BUSY:
      return "another program holds it, so try again when that has ended";
    default:
      return "check its permissions, and the free space there";
  }
}

}  // namespace

int64_t Database::Row::integer(int column) const {
  return sqlite3_column_int64(statement_, column);
}

double Database::Row::real(int column) const { return sqlite3_column_double(statement_, column); }

std::string Database::Row::text(int column) const {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  return bytes == nullptr ? "" : std::string(bytes, sqlite3_column_bytes(statement_, column));
}

Database::Database(std::string path) : path_(std::move(path)), connection_(nullptr, sqlite3_close) {
  sqlite3* opened = nullptr;
  const int code = sqlite3_open(path_.c_str(), &opened);
  connection_.reset(opened);
  check(code);
  sqlite3_busy_timeout(opened, kLockPatienceMs);
}

void Database::check(int code) const {
  if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE) return;
  throw failure(fmt::format("cannot use {}: {}; {}", path_, sqlite3_errmsg(connection_.get()),
                            database_remedy(code)));
}

void Database::refuse_damaged_entry() const {
  throw failure(fmt::format("cannot use {}: an entry is damaged; {}", path_,
                            database_remedy(SQLITE_CORRUPT)));
}

void Database::run(const std::string& sql, const Values& values,
                   const std::function<void(const Row&)>& on_row) {
  const std::scoped_lock lock(mutex_);
  sqlite3_stmt* statement = nullptr;
  check(sqlite3_prepare_v2(connection_.get(), sql.c_str(), -1, &statement, nullptr));
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> owner(statement, sqlite3_finalize);
  int place = 0;
  for (const Value& value : values) check(bind_value(statement, ++place, value));
  int code = SQLITE_OK;
  while ((code = sqlite3_step(statement)) == SQLITE_ROW) {
    if (on_row) on_row(Row(statement));
  }
  check(code);
}

std::vector<std::string> Database::texts(const std::string& sql, const Values& values) {
  std::vector<std::string> found;
  run(sql, values, [&](const Row& row) { found.push_back(row.text(0)); });
  return found;
}

int64_t Database::integer(const std::string& sql, const Values& values) {
  int64_t found = 0;
  run(sql, values, [&](const Row& row) { found = row.integer(0); });
  return found;
}

void Database::run_script(const std::string& sql) {
  const std::scoped_lock lock(mutex_);
  check(sqlite3_exec(connection_.get(), sql.c_str(), nullptr, nullptr, nullptr));
}

void Database::transact(const std::function<void()>& work) {
  const std::scoped_lock lock(mutex_);
  if (sqlite3_get_autocommit(connection_.get()) == 0) {
    work();
    return;
  }
  run("BEGIN IMMEDIATE");
  try {
    work();
    run("COMMIT");
  } catch (...) {
    sqlite3_exec(connection_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
    throw;
  }
}

}  // namespace lockstep
