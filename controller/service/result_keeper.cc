#include "controller/service/result_keeper.h"

#include <fmt/format.h>
#include <sys/wait.h>

#include "common/files.h"
#include "common/text.h"
#include "controller/model/run_status.h"
#include "controller/run/run_plan.h"
#include "controller/service/journal.h"
#include "controller/store/digest.h"
#include "controller/store/json.h"
#include "controller/store/read_result.h"

namespace lockstep {
namespace {

std::optional<ExitStatus> exit_status_in(const RunEnding& ending) {
  if (!ending.wait_status || !WIFEXITED(*ending.wait_status)) return std::nullopt;
  return static_cast<ExitStatus>(WEXITSTATUS(*ending.wait_status));
}

// Returns whether it changed the result.
bool give_it_an_end(pb::Result& result, const std::string& error, const std::string& why_stopped) {
  const bool unfinished = has_status(result, RunStatus::kRunning);
  if (unfinished)
    set_status(result, why_stopped.empty() ? RunStatus::kFailed : RunStatus::kInterrupted);
  if (!unfinished && (!has_status(result, RunStatus::kInterrupted) || why_stopped.empty()))
    return false;
  result.add_errors()->set_message(printable(why_stopped.empty() ? error : why_stopped));
  return true;
}

}  // namespace

std::shared_ptr<const pb::Result> ResultKeeper::keep(const pb::RunOrder& order,
                                                     const pb::RunSummary& announced,
                                                     RunEnding ending,
                                                     const std::string& why_stopped) {
  Ended run{.path = order.result_path()};
  const auto result = std::make_shared<pb::Result>(opening_of_order(order));
  set_status(*result, RunStatus::kRunning);
  std::error_code unknown;
  const bool has_file = std::filesystem::exists(run.path, unknown) || unknown;
  bool must_write = ending.unsaved || !has_file;
  try {
    if (ending.unsaved) *result = std::move(*ending.unsaved);
    if (!must_write) *result = read_result(run.path);
    must_write |= give_it_an_end(*result, ending.error, why_stopped);
    const bool refused = exit_status_in(ending) == ExitStatus::kBadInput;
    run.exit_status =
        static_cast<uint32_t>(refused ? ExitStatus::kBadInput : exit_status_of(*result));
  } catch (const Error& error) {
    // The file may well be whole, and only too large for this process, so it is left as it is.
    set_status(*result, RunStatus::kUnreadable);
    result->add_errors()->set_message(printable(error.what()));
    run.exit_status = static_cast<uint32_t>(exit_status_in(ending).value_or(ExitStatus::kFailed));
  }
  if (must_write) run.to_write = result;
  log_event(fmt::format("run {}: {}", order.run_id(), outcome_of(summarise_run(*result))));
  if (save(run)) return result;

  log_event(fmt::format("run {}: held in memory until it can be saved: {}", order.run_id(),
                        run.why_unsaved));
  pb::RunSummary summary = summarise_run(*result);
  summary.set_owner(announced.owner());
  summary.set_schedule(announced.schedule());
  summary.set_exit_status(run.exit_status);
  store_.hold_in_memory(std::filesystem::path(run.path).filename(), summary, run.to_write);
  const std::scoped_lock lock(mutex_);
  held_[order.run_id()] = std::move(run);
  return result;
}

bool ResultKeeper::save(Ended& run) {
  const std::string file = std::filesystem::path(run.path).filename();
  try {
    if (run.to_write) replace_file(run.path, render_json(*run.to_write));
    flush_to_disk(run.path);
    pb::RunSummary facts;
    facts.set_exit_status(run.exit_status);
    store_.database().transact([&] {
      store_.index(file, facts);
      store_.database().run("DELETE FROM queue WHERE file = ?", {file});
    });
  } catch (const std::exception& error) {
    run.why_unsaved = printable(error.what());
    return false;
  }
  store_.let_go(file);
  return true;
}

void ResultKeeper::try_again() {
  std::unique_lock lock(mutex_);
  std::map<std::string, Ended> waiting = held_;
  lock.unlock();
  for (auto& [id, run] : waiting) {
    if (!save(run)) continue;
    log_event(fmt::format("run {}: saved", id));
    const std::scoped_lock again(mutex_);
    held_.erase(id);
  }
}

std::string ResultKeeper::why_unsaved(const std::string& id) {
  const std::scoped_lock lock(mutex_);
  return held_.contains(id) ? held_.at(id).why_unsaved : "";
}

}  // namespace lockstep
