#include "controller/report/live_view.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>

#include "common/text.h"
#include "common/units.h"

namespace lockstep {
namespace {

constexpr Nanos kRedrawEvery = 200ms;
constexpr Nanos kPlainLineEvery = 2s;

std::string activity_line(const Activity& activity) {
  std::string line =
      activity.steps > 1 ? fmt::format("[{}/{}] ", activity.step + 1, activity.steps) : "";
  line += activity.label;
  if (!activity.stage.empty()) line += "  " + activity.stage;
  if (activity.rate) line += "  " + format_value(*activity.rate, activity.unit);
  if (activity.time_left) line += fmt::format("  {:.0f} s left", to_seconds(*activity.time_left));
  const auto worst = std::ranges::max_element(activity.hosts, {}, &Activity::Host::stalled);
  if (worst != activity.hosts.end() && worst->stalled >= 1s) {
    line +=
        fmt::format("  {} stalled in I/O for {:.0f} s", worst->name, to_seconds(worst->stalled));
  }
  return printable(line);
}

}  // namespace

LiveView::LiveView()
    : on_terminal_(::isatty(STDERR_FILENO) == 1),
      next_at_(monotonic_now() + (on_terminal_ ? 0ns : kPlainLineEvery)) {}

void LiveView::show(const Activity& activity) {
  const Instant now = monotonic_now();
  if (now < next_at_) return;
  next_at_ = now + (on_terminal_ ? kRedrawEvery : kPlainLineEvery);
  std::string line = activity_line(activity);
  if (!on_terminal_) {
    std::fputs((line + "\n").c_str(), stderr);
    return;
  }
  winsize window{};
  if (::ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 1) {
    line.resize(std::min<size_t>(line.size(), window.ws_col - 1));
  }
  std::fputs(("\r\033[K" + line).c_str(), stderr);
  drawn_ = true;
}

void LiveView::clear() {
  if (std::exchange(drawn_, false)) std::fputs("\r\033[K", stderr);
}

}  // namespace lockstep
