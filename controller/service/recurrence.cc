#include "controller/service/recurrence.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <optional>
#include <vector>

#include "common/error.h"
#include "common/text.h"
#include "common/units.h"

namespace lockstep {
namespace {

using std::chrono::system_clock;

constexpr std::array<std::string_view, 7> kWeekdays = {"sunday",   "monday", "tuesday", "wednesday",
                                                       "thursday", "friday", "saturday"};

struct CalendarTurn {
  std::optional<int> weekday;
  int hour = 2;
  int minute = 0;
};

std::optional<CalendarTurn> read_calendar_turn(const std::vector<std::string>& words) {
  CalendarTurn turn;
  if (words.empty() || (words[0] != "weekly" && words[0] != "nightly" && words[0] != "daily")) {
    return std::nullopt;
  }
  size_t next = 1;
  if (words[0] == "weekly") {
    const auto* day = std::ranges::find_if(kWeekdays, [&](std::string_view name) {
      return words.size() > 1 && words[1].size() >= 3 && name.starts_with(words[1]);
    });
    turn.weekday = day == kWeekdays.end() ? 0 : day - kWeekdays.begin();
    if (day != kWeekdays.end()) ++next;
  }
  if (next == words.size()) return turn;
  std::tm time{};
  const char* end = ::strptime(words[next].c_str(), "%H:%M", &time);
  if (end == nullptr || *end != '\0' || next + 1 < words.size()) return std::nullopt;
  turn.hour = time.tm_hour;
  turn.minute = time.tm_min;
  return turn;
}

WallTime next_on_calendar(const CalendarTurn& turn, WallTime after) {
  const std::time_t now = system_clock::to_time_t(after);
  std::tm today{};
  ::localtime_r(&now, &today);
  // By the clock's face, so that the hour which comes twice in autumn gives one turn.
  const bool is_past = std::pair(today.tm_hour, today.tm_min) >= std::pair(turn.hour, turn.minute);
  for (int days = is_past ? 1 : 0;; ++days) {
    if (turn.weekday && *turn.weekday != (today.tm_wday + days) % 7) continue;
    std::tm day = today;
    day.tm_mday += days;
    day.tm_hour = turn.hour;
    day.tm_min = turn.minute;
    day.tm_sec = 0;
    day.tm_isdst = -1;
    if (const std::time_t time = std::mktime(&day); time > now)
      return system_clock::from_time_t(time);
  }
}

}  // namespace

void check_recurrence(const std::string& when) {
  const std::vector<std::string> words = split_words(lower_case(when));
  if (words.size() == 2 && words[0] == "every" &&
      words[1].find_first_not_of("0123456789.") == std::string::npos)
    throw bad_input(fmt::format("'every {0}' needs a unit; write 'every {0}h' or 'every {0}m'",
                                words[1].substr(0, 20)));
}

bool is_whenever_idle(const std::string& when) { return lower_case(trim(when)) == "idle"; }

WallTime next_turn(const std::string& when, WallTime after) {
  if (is_whenever_idle(when)) return after + 1s;
  const std::vector<std::string> words = split_words(lower_case(when));
  if (words.size() == 2 && words[0] == "every") {
    const Nanos period = parse_duration(words[1]);
    if (period >= 1s && period <= 366 * 24h) return after + period;
  }
  if (const auto turn = read_calendar_turn(words)) return next_on_calendar(*turn, after);
  throw bad_input(
      fmt::format("'{}' is no time for a schedule; give 'nightly 02:00', 'weekly sun 03:30', "
                  "'every 6h' or 'idle'",
                  when.substr(0, 60)));
}

}  // namespace lockstep
