#include "controller/store/run_search.h"

#include <absl/time/time.h>
#include <fmt/format.h>
#include <re2/re2.h>

#include "common/error.h"
#include "common/text.h"

namespace lockstep {
namespace {

constexpr size_t kMostSearchWords = 32;

// From the start of that month, day or minute to the start of the next, in UTC.
template <typename CivilTime>
bool add_span(const std::string& text, const absl::TimeZone& zone, Database::Values& values) {
  CivilTime first;
  if (!absl::ParseCivilTime(text, &first)) return false;
  for (const CivilTime edge : {first, first + 1})
    values.emplace_back(
        absl::FormatTime("%E4Y-%m-%dT%H:%M:%S", absl::FromCivil(edge, zone), absl::UTCTimeZone()));
  return true;
}

// Takes a date out of the search. A label or a title may hold it too.
void take_date(std::string& search, const std::string& zone_name, RunCondition& condition) {
  static const RE2 kDate(R"((?:^| )(\d{4}-\d\d(?:-\d\d(?:[ t]\d\d:\d\d)?)?)(?::\d\dz?)?(?: |$))");
  std::string date;
  if (!RE2::PartialMatch(search, kDate, &date)) return;
  absl::TimeZone zone = absl::UTCTimeZone();
  // The library would take any other text for a path.
  if (RE2::FullMatch(zone_name, R"([A-Za-z][\w+/-]*)")) absl::LoadTimeZone(zone_name, &zone);
  std::string civil = date;
  if (civil.size() > 10) civil[10] = 'T';
  if (!add_span<absl::CivilMonth>(civil, zone, condition.values) &&
      !add_span<absl::CivilDay>(civil, zone, condition.values) &&
      !add_span<absl::CivilMinute>(civil, zone, condition.values))
    return;
  condition.sql += " AND (started >= ? AND started < ? OR instr(words, ?))";
  condition.values.emplace_back(date);
  RE2::Replace(&search, kDate, " ");
}

// "id IN (...)", for the baselines that have the word as they are listed.
std::string among_baselines(const std::map<std::string, std::string>& baselines,
                            const std::string& word, Database::Values& values) {
  std::string sql = "id IN (NULL";
  for (const auto& [name, id] : baselines) {
    if (case_folded("baseline " + name).find(word) == std::string::npos) continue;
    sql += ", ?";
    values.emplace_back(id);
  }
  return sql + ")";
}

}  // namespace

RunCondition condition_of(const pb::RunFilter& filter,
                          const std::map<std::string, std::string>& baselines) {
  RunCondition condition;
  std::string search = join(split_words(case_folded(filter.search())), " ");
  take_date(search, filter.time_zone(), condition);
  const std::vector<std::string> words = split_words(search);
  if (words.size() + filter.labels().size() > kMostSearchWords) {
    throw bad_input(
        fmt::format("a search takes {} words and labels at most; give fewer", kMostSearchWords));
  }
  for (const auto& [name, value] : filter.labels()) {
    condition.sql +=
        " AND EXISTS (SELECT 1 FROM labels WHERE run = runs.number AND name = ? AND value = ?)";
    condition.values.insert(condition.values.end(), {name, value});
  }
  for (const std::string& word : words) {
    condition.values.emplace_back(word);
    condition.sql +=
        " AND (instr(words, ?) OR " + among_baselines(baselines, word, condition.values) + ")";
  }
  if (filter.baselines_only())
    condition.sql += " AND " + among_baselines(baselines, "", condition.values);
  return condition;
}

}  // namespace lockstep
