#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/clock.h"

namespace lockstep::iozone {

// One line of a cluster's client file: one worker.
struct Client {
  std::string host;
  std::string directory;
  std::string program;
  // Empty for the default name.
  std::string file;
};

// What an IOzone command line asks for. Sizes are in KiB, as everywhere in IOzone.
struct Request {
  std::vector<std::string> words;
  // The letters of every flag given: "a", "+n".
  std::set<std::string> given;
  // What the preamble says about the flags, in their order.
  std::vector<std::string> echoes;
  // Where we do something other than IOzone would, or than the words say.
  std::vector<std::string> warnings;

  std::vector<uint64_t> file_sizes;
  std::vector<uint64_t> record_sizes;
  uint64_t min_file = 64;
  uint64_t max_file = 512UL * 1024;
  uint64_t min_record = 4;
  uint64_t max_record = 16UL * 1024;
  uint64_t multiplier = 2;
  std::set<uint64_t> tests;

  // Empty in table mode.
  std::vector<uint64_t> worker_counts;
  uint64_t fewest_workers = 0;
  uint64_t most_workers = 0;
  // How many of test 8's workers read: a share, or a number.
  uint64_t reader_percent = 0;
  uint64_t readers = 0;

  // From -f, -F or -+R.
  std::vector<std::string> files;
  // Where files with default names go.
  std::string directory = ".";
  std::string mount_point;
  std::string client_file;
  std::vector<Client> clients;

  uint64_t stride = 17;
  uint64_t depth = 1;
  uint64_t ops_per_s = 0;
  Nanos think{0};
  uint64_t duplicate_percent = 0;
  uint64_t duplicate_everywhere_percent = 0;
  uint64_t duplicate_in_file_percent = 0;
  uint64_t first_cpu = 0;
  uint64_t pause_s = 0;
  uint64_t cache_kib = 1024;
  uint64_t cache_line_bytes = 32;

  std::string sheet;
  // Lockstep's own outputs, by option: "json" and its path.
  std::map<std::string, std::string> outputs;
  // --server and the options that go with it, as they were given.
  std::vector<std::pair<std::string, std::string>> service_options;

  bool has(const std::string& flag) const { return given.contains(flag); }
  bool throughput() const { return !worker_counts.empty(); }
  bool cluster() const { return !clients.empty(); }
  bool uses_mmap() const { return has("B") || has("D") || has("G"); }
  bool uses_aio() const { return has("H") || has("k"); }
};

// Reads the words after the program's name, and the files that they name. Throws bad_input.
Request parse_request(const std::vector<std::string>& words);

}  // namespace lockstep::iozone
