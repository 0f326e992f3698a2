#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include "common/address.h"

namespace lockstep {

// One host that the user asked for. An empty field leaves the choice to the run.
struct HostSpec {
  // As written, once ranges are expanded.
  std::string name;
  Address address;
  std::string directory;
  std::optional<uint64_t> threads;
  // Where the other hosts reach this one in network tests.
  std::string data_address;
  std::map<std::string, std::string> labels;
  // For launching: the USER of USER@HOST, and where this host keeps lockstep-agent.
  std::string login;
  std::string agent_program;
  std::optional<uint16_t> ssh_port;
  // It carries no load, and reports its own counters in every timed phase.
  bool observes = false;
  // What is sent to it crosses a network unencrypted.
  bool is_overheard = false;
};

}  // namespace lockstep
