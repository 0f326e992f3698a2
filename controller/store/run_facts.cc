#include "controller/store/run_facts.h"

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

}  // namespace lockstep
