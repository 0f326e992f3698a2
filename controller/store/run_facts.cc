#include "controller/store/run_facts.h"

#include <set>
#include "common/text.h"

namespace lockstep {

Inventory inventory_of(const pb::Result& result) {
  Inventory inventory;
  for (const pb::HostInfo& host : result.hosts()) {
    if (!host.version().empty()) inventory["agent.version"][host.name()] = host.version();
    for (const auto& [name, fact] : host.inventory()) inventory[name][host.name()] = fact;
    for (const auto& [name, label] : host.labels()) inventory["label." + name][host.name()] = label;
  }
  return inventory;
}

std::string command_text(const pb::Result& result) {
  std::vector<std::string> words;
  for (const std::string& word : result.command()) words.push_back(shell_quote(word));
  return join(words, " ");
}

std::string error_text(const pb::RunError& error) {
  return error.host().empty() ? error.message() : error.host() + ": " + error.message();
}

static std::vector<std::string> names_of_hosts(const pb::Result& result, bool observers) {
  std::vector<std::string> names;
  for (const pb::HostInfo& host : result.hosts()) {
    if (host.observes() == observers) names.push_back(host.name());
  }
  return names;
}

std::vector<std::string> client_names(const pb::Result& result) {
  return names_of_hosts(result, false);
}

std::vector<std::string> observer_names(const pb::Result& result) {
  return names_of_hosts(result, true);
}

std::vector<std::string> targets_of(const pb::Result& result) {
  std::set<std::string> targets;
  for (const pb::TestSpec& test : result.plan().tests())
    targets.insert(test.targets().begin(), test.targets().end());
  return {targets.begin(), targets.end()};
}

bool has_violations(const pb::Result& result) {
  return std::ranges::any_of(result.results(), [](const pb::Measurement& figure) {
    return figure.unit() == "violations" && figure.value() > 0;
  });
}

}  // namespace lockstep
