#include "controller/store/figure_index.h"

#include <fmt/format.h>
#include <algorithm>
#include <map>

#include "common/text.h"
#include "controller/model/run_status.h"
#include "controller/store/digest.h"
#include "controller/store/subjects.h"

namespace lockstep {
namespace {

constexpr int64_t kUsualTrendRuns = 1000;
constexpr int64_t kMostAttemptsRead = 20'000;

int64_t request_number(Database& database, const Request& request) {
  database.run("INSERT OR IGNORE INTO requests (whole, place) VALUES (?, ?)",
               {request.whole, request.place});
  return database.integer("SELECT number FROM requests WHERE whole = ?", {request.whole});
}

struct FoundSeries {
  pb::FigureHistory history;
  // Of its latest point.
  std::string file;
  int64_t request = 0;
};

struct Attempt {
  std::string file;
  int64_t request = 0;
  bool failed = false;
  pb::FigureHistory::Point point;
};

// A later run missed the figure if it asked for the same, or if it failed in the same place and no
// run has succeeded there since. The attempts are those of that place, newest first.
void add_missed(FoundSeries& series, const std::vector<Attempt>& attempts) {
  auto& missed = *series.history.mutable_missed();
  bool has_recovered = false;
  for (const Attempt& attempt : attempts) {
    if (attempt.file <= series.file) break;
    has_recovered = has_recovered || !attempt.failed;
    const bool is_known = !missed.empty() && missed.rbegin()->run_id() == attempt.point.run_id();
    if (!is_known && (attempt.request == series.request || !has_recovered))
      *missed.Add() = attempt.point;
  }
  std::reverse(missed.pointer_begin(), missed.pointer_end());
}

void find_missed(Database& database, RunCondition runs, std::map<int64_t, FoundSeries>& all) {
  std::string oldest = "~";
  for (const auto& [subject, series] : all) oldest = std::min(oldest, series.file);
  runs.values.insert(runs.values.end(), {oldest, kMostAttemptsRead});
  std::map<int64_t, std::string> places;
  const auto place_of = [&](int64_t request) -> const std::string& {
    if (!places.contains(request))
      places[request] =
          join(database.texts("SELECT place FROM requests WHERE number = ?", {request}), "");
    return places[request];
  };
  std::vector<Attempt> attempts;
  database.run(
      "SELECT file, request, failed, id, started FROM runs CROSS JOIN attempts ON run = number "
      "WHERE " +
          runs.sql + " AND file > ? ORDER BY file DESC LIMIT ?",
      runs.values, [&](const Database::Row& row) {
        attempts.push_back({row.text(0), row.integer(1), row.integer(2) != 0});
        attempts.back().point.set_run_id(row.text(3));
        attempts.back().point.set_started(row.text(4));
        attempts.back().point.set_doubt(attempts.back().failed ? "failed" : "missing");
      });
  std::map<std::string, std::vector<Attempt>> by_place;
  for (const Attempt& attempt : attempts) by_place[place_of(attempt.request)].push_back(attempt);
  for (auto& [subject, series] : all) {
    if (!series.history.is_occasional()) add_missed(series, by_place[place_of(series.request)]);
  }
}

}  // namespace

void index_figures(Database& database, int64_t run, const pb::RunSummary& summary,
                   const pb::Result& result) {
  const bool failed = has_status(result, RunStatus::kFailed);
  if (!failed && !has_status(result, RunStatus::kOk)) return;
  // A figure of no planned test has the request 0.
  std::map<std::string, int64_t> numbers;
  for (const Request& request : requests_of(result)) {
    numbers[request.whole] = request_number(database, request);
    database.run("INSERT OR IGNORE INTO attempts VALUES (?, ?, ?)",
                 {run, numbers[request.whole], int64_t{failed ? 1 : 0}});
  }
  if (failed) return;
  auto figure = result.results().begin();
  for (const Subject& subject : subjects_of(result)) {
    const pb::Measurement& measurement = *figure++;
    if (!measurement.has_value()) continue;
    const pb::FigureHistory& about = subject.description;
    database.run(
        "INSERT OR IGNORE INTO subjects (identity, test, target, description) VALUES (?, ?, ?, ?)",
        {subject.identity, about.test(), about.target(),
         Database::Blob{about.SerializeAsString()}});
    pb::FigureHistory::Point point;
    point.set_run_id(summary.id());
    point.set_started(summary.started());
    point.set_value(measurement.value());
    point.set_target(about.target());
    point.set_doubt(disqualifying_finding(measurement));
    database.run(
        "INSERT OR IGNORE INTO figures SELECT ?, number, ?, ? FROM subjects WHERE identity = ?",
        {run, numbers[subject.request.whole], Database::Blob{point.SerializeAsString()},
         subject.identity});
  }
}

pb::FigureHistories find_figures(Database& database, const pb::FigureQuery& query,
                                 const RunCondition& runs, const std::string& like_file) {
  // A whole test, a family, or a test without its family.
  std::string wanted = "SELECT number FROM subjects WHERE instr('.' || test || '.', ?)";
  Database::Values values = {query.test().empty() ? "."
                                                  : "." + lower_case(trim(query.test())) + "."};
  if (!query.target().empty()) {
    wanted += " AND rtrim(target, '/') = rtrim(?, '/')";
    values.emplace_back(query.target());
  }
  if (!like_file.empty()) {
    wanted +=
        " AND number IN (SELECT subject FROM figures JOIN runs ON run = runs.number WHERE file = "
        "?)";
    values.emplace_back(like_file);
  }
  values.insert(values.end(), runs.values.begin(), runs.values.end());
  values.emplace_back(query.limit() == 0 ? kUsualTrendRuns : int64_t{query.limit()});
  std::map<int64_t, FoundSeries> by_subject;
  // The '+' keeps SQLite from probing each run for every subject.
  database.run(
      fmt::format("WITH wanted AS ({}), chosen AS (SELECT number, file FROM runs WHERE "
                  "{} AND EXISTS (SELECT 1 FROM figures WHERE run = runs.number AND +subject IN "
                  "wanted) ORDER BY file DESC LIMIT ?) SELECT subject, point, file, request FROM "
                  "chosen CROSS JOIN "
                  "figures ON run = chosen.number WHERE +subject IN wanted ORDER BY file",
                  wanted, runs.sql),
      values, [&](const Database::Row& row) {
        FoundSeries& series = by_subject[row.integer(0)];
        *series.history.add_points() = database.decode<pb::FigureHistory::Point>(row.text(1));
        series.file = row.text(2);
        series.request = row.integer(3);
      });
  for (auto& [subject, series] : by_subject) {
    series.history.MergeFrom(database.decode<pb::FigureHistory>(
        database.texts("SELECT description FROM subjects WHERE number = ?", {subject}).at(0)));
  }
  find_missed(database, runs, by_subject);
  pb::FigureHistories all;
  for (auto& [subject, series] : by_subject) *all.add_figures() = std::move(series.history);
  return all;
}

}  // namespace lockstep
