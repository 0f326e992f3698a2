#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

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
  // It carries no load, and reports its own counters in every timed phase.
  bool observes = false;
};

// All of these throw bad_input, and never return an empty list.

// a,b:7000,node[01-16],[::1]:7000,dns:NAME:PORT
std::vector<HostSpec> parse_host_list(std::string_view text);
// One host or range a line, in our form, MPI's or IOzone's. Messages begin with `origin`.
std::vector<HostSpec> parse_host_file(std::string_view text, std::string_view origin);
std::vector<HostSpec> read_host_file(const std::string& path);

}  // namespace lockstep
