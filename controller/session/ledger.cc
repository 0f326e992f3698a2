#include "controller/session/ledger.h"

#include <algorithm>
#include <ctime>
#include "common/random.h"
#include "common/text.h"
#include "common/version.h"
#include "common/wall_time.h"
#include "controller/model/run_status.h"

namespace lockstep {

Ledger::Ledger(pb::Result& result, const std::vector<HostSpec>& hosts, Watchers watchers)
    : result_(result), watchers_(std::move(watchers)) {
  result_.set_format(1);
  set_status(result_, RunStatus::kRunning);
  result_.set_version(release_version());
  if (result_.run_id().empty()) result_.set_run_id(random_hex(12));
  result_.set_started(utc_text());
  for (const HostSpec& host : hosts) {
    pb::HostInfo& info = *result_.add_hosts();
    info.set_name(printable(host.name));
    if (host.observes) info.set_observes(true);
    for (const auto& [key, label] : host.labels) {
      (*info.mutable_labels())[printable(key)] = printable(label);
    }
  }
  notify(watchers_.on_result, result_);
}

void Ledger::add_host(size_t host, const pb::Welcome& welcome) {
  pb::HostInfo& info = *result_.mutable_hosts(static_cast<int>(host));
  info.set_took_part(true);
  info.set_version(printable(welcome.version()));
  info.set_machine_id(printable(welcome.machine_id()));
  for (const auto& [name, fact] : welcome.inventory()) add_inventory(host, name, fact);
}

void Ledger::add_inventory(size_t host, const std::string& name, const std::string& fact) {
  auto& inventory = *result_.mutable_hosts(static_cast<int>(host))->mutable_inventory();
  inventory[printable(name)] = printable(fact);
}

size_t Ledger::publish(pb::Measurement measurement) {
  result_.add_results();
  const size_t place = result_.results_size() - 1;
  revise(place, std::move(measurement));
  return place;
}

void Ledger::revise(size_t place, pb::Measurement measurement) {
  *result_.mutable_results(static_cast<int>(place)) = std::move(measurement);
  notify(watchers_.on_figure, result_, place);
  notify(watchers_.on_result, result_);
}

void Ledger::note(const std::string& text) {
  if (std::ranges::count(result_.notes(), printable(text)) == 0) result_.add_notes(printable(text));
}

void Ledger::report_error(const Error& error) {
  if (status_ == ExitStatus::kDone) status_ = error.status();
  pb::RunError& entry = *result_.add_errors();
  entry.set_host(printable(error.host()));
  entry.set_message(printable(error.what()));
}

ExitStatus Ledger::close(bool interrupted, Nanos elapsed) {
  result_.set_elapsed_s(to_seconds(elapsed));
  set_status(result_, status_ == ExitStatus::kDone ? RunStatus::kOk : RunStatus::kFailed);
  if (!interrupted) return status_;
  set_status(result_, RunStatus::kInterrupted);
  return ExitStatus::kInterrupted;
}

}  // namespace lockstep
