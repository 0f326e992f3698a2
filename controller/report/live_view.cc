#include "controller/report/live_view.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "common/console.h"
#include "common/outlet.h"
#include "common/text.h"
#include "controller/report/live_frame.h"

namespace lockstep {
namespace {

constexpr Nanos kRedrawEvery = 200ms;
constexpr Nanos kPlainLineEvery = 2s;
constexpr size_t kSparklineSamples = 60;
constexpr size_t kUsualColumns = 80;

std::string_view terminal_setting(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

// A paused terminal or a full pipe must not hold up the run, nor a job in the background draw over
// the user's prompt.
bool stderr_can_show() {
  const pid_t foreground = ::tcgetpgrp(STDERR_FILENO);
  if (foreground > 0 && foreground != ::getpgrp()) return false;
  return !console().is_behind();
}

}  // namespace

LiveView::LiveView(const Plan& plan)
    : plan_(plan),
      on_terminal_(::isatty(STDERR_FILENO) == 1 && terminal_setting("TERM") != "dumb"),
      colour_(terminal_setting("NO_COLOR").empty()),
      next_at_(monotonic_now() + (on_terminal_ ? 0ns : kPlainLineEvery)) {
  for (const Step& step : plan) {
    phases_before_.push_back(phases_before_.back() +
                             static_cast<double>(step.tests.size() * step.repeats));
  }
}

// A phase may be too short to be seen, so the plan sets the bounds of each step's share.
void LiveView::follow_progress(const Activity& activity) {
  if (activity.step >= plan_.size()) return;
  if (std::exchange(step_, activity.step) != activity.step) {
    phases_begun_in_step_ = 0;
    running_test_.clear();
  }
  const std::vector<PlannedTest>& tests = plan_[step_].tests;
  const auto test = std::ranges::find(tests, activity.test, &PlannedTest::name);
  const bool running = activity.measured && activity.stage == "running";
  if (running && running_test_ != activity.label) {
    const auto earlier = test == tests.end() ? 0 : test - tests.begin();
    phases_begun_in_step_ = std::max(phases_begun_in_step_, static_cast<double>(earlier)) + 1;
    rates_.clear();
  }
  running_test_ = running ? activity.label : "";
  const double unfinished = running ? 1 - activity.share_done.value_or(0) : 0;
  const double done = std::min(phases_before_[step_] + phases_begun_in_step_ - unfinished,
                               phases_before_[step_ + 1]);
  progress_ = std::max(progress_, done / std::max(1.0, phases_before_.back()));
}

void LiveView::show(const Activity& activity) {
  follow_progress(activity);
  const Instant now = monotonic_now();
  if (now < next_at_) return;
  next_at_ = now + (on_terminal_ ? kRedrawEvery : kPlainLineEvery);
  if (!stderr_can_show()) return;
  if (on_terminal_) {
    redraw(activity);
  } else {
    print_err(plain_line(activity) + "\n");
  }
}

void LiveView::redraw(const Activity& activity) {
  if (activity.rate) rates_.push_back(*activity.rate);
  if (rates_.size() > kSparklineSamples) rates_.pop_front();
  winsize window{};
  const bool sized = ::ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 1;
  const auto lines = frame_lines({activity, progress_, rates_},
                                 (sized ? window.ws_col : kUsualColumns) - 1, colour_);
  // Wrapping is off meanwhile, since some characters take two columns. The cursor then returns to
  // the top, from where one command clears it all.
  const std::string up = lines.size() > 1 ? fmt::format("\033[{}A", lines.size() - 1) : "";
  print_err(fmt::format("\r\033[?7l{}\033[J\033[?7h{}\r", join(lines, "\033[K\r\n"), up));
  drawn_ = true;
}

void LiveView::clear() {
  if (std::exchange(drawn_, false)) print_err("\r\033[J");
}

}  // namespace lockstep
