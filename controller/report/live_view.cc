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
    : progress_(plan),
      on_terminal_(::isatty(STDERR_FILENO) == 1 && terminal_setting("TERM") != "dumb"),
      colour_(terminal_setting("NO_COLOR").empty()),
      next_at_(monotonic_now() + (on_terminal_ ? 0ns : kPlainLineEvery)) {}

void LiveView::show(const Activity& activity) {
  progress_.follow(activity);
  show(activity, progress_.share());
}

void LiveView::show(const Activity& activity, double progress) {
  const std::string phase = activity.measured && activity.stage == "running" ? activity.label : "";
  if (std::exchange(running_test_, phase) != phase && !phase.empty()) rates_.clear();
  const Instant now = monotonic_now();
  if (now < next_at_) return;
  next_at_ = now + (on_terminal_ ? kRedrawEvery : kPlainLineEvery);
  if (!stderr_can_show()) return;
  if (on_terminal_) {
    redraw(activity, progress);
  } else {
    print_err(plain_line(activity) + "\n");
  }
}

void LiveView::redraw(const Activity& activity, double progress) {
  if (activity.rate) rates_.push_back(*activity.rate);
  if (rates_.size() > kSparklineSamples) rates_.pop_front();
  winsize window{};
  const bool sized = ::ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 1;
  const auto lines = frame_lines({activity, progress, rates_},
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
