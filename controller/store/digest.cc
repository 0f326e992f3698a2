#include "controller/store/digest.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "common/text.h"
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
  return summary;
}

std::string searchable_words(const pb::RunSummary& summary, const pb::Result& result) {
  std::vector<std::string> words = {summary.id(),      summary.status(),  summary.title(),
                                    summary.started(), summary.command(), summary.owner(),
                                    summary.schedule()};
  words.insert(words.end(), summary.tests().begin(), summary.tests().end());
  for (const auto& [name, value] : summary.labels()) words.push_back(name + "=" + value);
  for (const pb::HostInfo& host : result.hosts()) words.push_back(host.name());
  for (const pb::TestSpec& test : result.plan().tests()) {
    words.insert(words.end(), test.targets().begin(), test.targets().end());
  }
  return lower_case(join(words, "\n"));
}

std::string targets_in_words(const pb::Result& result) {
  std::set<std::string> targets;
  for (const pb::TestSpec& test : result.plan().tests()) {
    targets.insert(test.targets().begin(), test.targets().end());
  }
  return join({targets.begin(), targets.end()}, ", ");
}

pb::FigureHistory subject_of(const pb::Measurement& measurement) {
  pb::FigureHistory subject;
  subject.set_test(measurement.test());
  subject.set_unit(measurement.unit());
  *subject.mutable_params() = measurement.params();
  return subject;
}

std::string subject_identity(const pb::FigureHistory& subject) {
  std::map<std::string, std::string> params;
  for (const auto& [name, value] : subject.params()) {
    params[name] =
        fmt::format("{} {} {}", value.number_value(), value.bool_value(), value.string_value());
  }
  std::string identity = subject.test() + '\n' + subject.unit();
  for (const auto& [name, text] : params) identity += '\n' + name + '=' + text;
  return identity;
}

bool is_network_fault(const std::string& finding) {
  return finding == "path-failed" || finding == "wrong-interface" || finding == "mtu";
}

std::string disqualifying_finding(const pb::Measurement& measurement) {
  const auto cache = measurement.params().find("cache");
  const bool server_cache_wanted =
      cache != measurement.params().end() && cache->second.string_value() == "server";
  for (const pb::Finding& finding : measurement.findings()) {
    const std::string& code = finding.code();
    if (code == "cached" || code == "unflushed" || (is_network_fault(code) && code != "mtu"))
      return code;
    if (code == "server-cached" && !server_cache_wanted) return code;
  }
  return "";
}

}  // namespace lockstep
