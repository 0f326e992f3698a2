#include "controller/store/digest.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "common/text.h"
#include "controller/analysis/figure_facts.h"
#include "controller/model/run_status.h"
#include "controller/store/run_facts.h"

namespace lockstep {

pb::RunSummary summarise_run(const pb::Result& result) {
  pb::RunSummary summary;
  summary.set_id(result.run_id());
  summary.set_status(result.status());
  *summary.mutable_labels() = result.labels();
  summary.set_title(result.title());
  summary.set_started(result.started());
  summary.set_elapsed_s(result.elapsed_s());
  summary.set_hosts(client_names(result).size());
  summary.set_figures(result.results_size());
  summary.set_failed_checks(std::ranges::count(result.checks(), false, &pb::Verdict::passed));
  for (const pb::Measurement& m : result.results()) {
    if (std::ranges::count(summary.tests(), m.test()) == 0) summary.add_tests(m.test());
  }
  summary.set_command(printable(command_text(result)));
  if (!result.errors().empty()) summary.set_error(error_text(result.errors(0)));
  if (summary.failed_checks() > 0 || has_violations(result)) {
    summary.set_verdict(result.verdict() == "unproven" && !has_violations(result) ? "unproven"
                                                                                  : "fail");
  } else if (!result.checks().empty()) {
    summary.set_verdict("pass");
  }
  for (const std::string& target : targets_of(result)) summary.add_targets(target);
  for (const pb::RunError& error : result.errors()) {
    if (has_status(result, RunStatus::kInterrupted) && error.message().starts_with(kCancelledBy))
      summary.set_cancelled_by(error.message().substr(kCancelledBy.size()));
  }
  return summary;
}

std::string outcome_of(const pb::RunSummary& summary) {
  if (!summary.cancelled_by().empty()) return "cancelled";
  if (!has_status(summary, RunStatus::kOk) || summary.verdict().empty()) return summary.status();
  if (summary.verdict() == "unproven") return "unproven";
  return summary.verdict() == "pass" ? "passed" : "check failed";
}

std::string searchable_words(const pb::RunSummary& summary, const pb::Result& result) {
  std::vector<std::string> words = {summary.id(),          outcome_of(summary), summary.title(),
                                    summary.command(),     summary.owner(),     summary.schedule(),
                                    summary.cancelled_by()};
  // A run whose check failed is not "ok" to whoever searches.
  if (summary.verdict() != "fail" && summary.verdict() != "unproven")
    words.push_back(summary.status());
  words.insert(words.end(), summary.tests().begin(), summary.tests().end());
  words.insert(words.end(), summary.targets().begin(), summary.targets().end());
  for (const auto& [name, value] : summary.labels()) words.push_back(name + "=" + value);
  for (const pb::HostInfo& host : result.hosts()) words.push_back(host.name());
  return case_folded(join(words, " "));
}

bool is_network_fault(const std::string& finding) {
  return finding == "path-failed" || finding == "wrong-interface" || finding == "mtu";
}

std::string disqualifying_finding(const pb::Measurement& measurement) {
  const bool server_cache_wanted =
      param_text(measurement, "cache") == "server" || param_text(measurement, "case") == "cache";
  for (const pb::Finding& finding : measurement.findings()) {
    const std::string& code = finding.code();
    if (code == "cached" || code == "unflushed" || (is_network_fault(code) && code != "mtu"))
      return code;
    if (code == "server-cached" && !server_cache_wanted) return code;
  }
  return "";
}

}  // namespace lockstep
