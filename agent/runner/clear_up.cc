#include "agent/runner/clear_up.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "agent/core/run_ending.h"
#include "agent/probes/block_device.h"
#include "agent/runner/reports.h"
#include "agent/targets/mounted/stragglers.h"
#include "agent/workloads/table.h"

namespace lockstep {
namespace {

// For a server that refuses connections, and for storage that holds a call without an answer.
constexpr Nanos kRetryDutiesFor = 10min;
constexpr std::chrono::seconds kLongestLinger = 24h;
constexpr Nanos kPatienceWithStuckWork = 3s;

struct Leftovers {
  pb::Report report;
  // Waiting may cure it.
  bool passing = false;
};

Leftovers do_duties(RunContext& context) {
  Leftovers left;
  pb::Ended& ended = *left.report.mutable_ended();
  for (const pb::Duty& duty : context.duties()) {
    try {
      answer_query(duty.undo(), context);
      context.discharge(duty.subject());
    } catch (const std::exception& error) {
      const auto* ours = dynamic_cast<const Error*>(&error);
      const int cause = ours != nullptr ? ours->error_number() : 0;
      const bool passing = cause == EHOSTDOWN || cause == EBUSY || cause == ESTALE;
      left.passing = left.passing || passing;
      const std::string message = failure_report(error).failure().message();
      ended.add_leftovers(passing ? fmt::format("{} is not cleared up yet, and the agent keeps "
                                                "trying: {}",
                                                duty.subject(), message)
                                  : message);
    }
  }
  return left;
}

bool ends_within(const std::future<void>& work, Nanos limit) {
  return !work.valid() || work.wait_for(limit) == std::future_status::ready;
}

// A flush that drains is waited for, since killing it would not stop its writes, and the next run
// must wait for those. Any other call is given up on, and the end of the process kills it.
void await_while_draining(const std::future<void>& work, bool uses_storage) {
  uint64_t least_backlog = unwritten_bytes();
  while (!ends_within(work, kPatienceWithStuckWork) && uses_storage) {
    const uint64_t backlog = unwritten_bytes();
    if (backlog >= std::exchange(least_backlog, backlog)) return;
  }
}

// Files can be unlinked without waiting for a worker that is deep in a flush. One that is held up
// elsewhere may yet make a file, so every duty stands again afterwards.
void clear_around(const std::future<void>& work, bool uses_storage, RunContext& context) {
  std::vector<pb::Duty> owed = context.duties();
  Leftovers left = do_duties(context);
  [[maybe_unused]] const auto dropping =
      std::async(std::launch::async, drop_unwritten_data, std::ref(context));
  if (!ends_within(work, 1s)) {
    left.report.mutable_ended()->add_leftovers(
        fmt::format("lockstep-runner (process {}) is still inside a flush or another call that "
                    "cannot be broken "
                    "off; it is ended as soon as the kernel allows, and a new run on that storage "
                    "waits for it",
                    ::getpid()));
    context.send(left.report);
  }
  await_while_draining(work, uses_storage);
  std::ranges::reverse(owed);
  for (const pb::Duty& duty : owed) context.update(duty);
}

}  // namespace

void clear_up(RunContext& context, const std::future<void>& work, Journal& journal) {
  ::alarm(kLongestLinger.count());
  run_is_ending = true;
  std::vector<Descriptor> announced;
  if (!ends_within(work, 0s)) announced = announce_straggler(context);
  if (!ends_within(work, 700ms)) clear_around(work, !announced.empty(), context);
  Leftovers left = do_duties(context);
  // Those of a worker that is still stuck close with the last of the process.
  for (Descriptor& name : announced) {
    if (!ends_within(work, 0s)) name.release();
  }
  announced.clear();
  if (!left.passing) journal.remove();
  // The agent listens for the first Ended only.
  context.send(left.report);
  if (!left.passing) return;
  const Instant began = monotonic_now();
  for (Nanos waited{0}; left.passing && waited < kRetryDutiesFor;
       waited = monotonic_now() - began) {
    std::this_thread::sleep_for(std::clamp<Nanos>(waited / 10, 200ms, 10s));
    left = do_duties(context);
  }
  if (!left.passing) journal.remove();
}

}  // namespace lockstep
