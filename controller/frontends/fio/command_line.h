#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "controller/frontends/fio/job_file.h"
#include "controller/model/options.h"

namespace lockstep::fio {

enum class Format : uint8_t { kNormal, kTerse, kJson, kJsonPlus };

// A name and its value.
using NativeFlag = std::pair<std::string, std::string>;

struct JobSource {
  std::string path;
  // The hosts of the --client flags before it.
  std::vector<std::string> clients;
};

// fio's command line, read.
struct Invocation {
  // What it prints in place of running: --help and its like.
  std::optional<std::string> answer;

  // The job options among the flags: a global section, then one for each --name.
  std::vector<Section> sections;
  std::vector<JobSource> job_files;
  std::set<std::string> only_sections;
  // All that --client named, as Lockstep writes hosts.
  std::vector<std::string> clients;
  bool read_only = false;
  bool parse_only = false;
  bool show_command = false;
  bool shows_idleness = false;

  std::set<Format> formats;
  uint64_t terse_version = 3;
  // Empty for standard output.
  std::string output;

  // The files and devices that --overwrite names.
  std::vector<std::string> overwritable;
  // Lockstep's own flags, in order.
  std::vector<NativeFlag> native;
};

// `native` are the flags of Lockstep's that may stand among fio's.
Invocation read_command_line(const std::vector<std::string>& words, const Options& native);

// What fio's output calls its version.
inline constexpr const char* kVersion = "fio-3.33-lockstep";

}  // namespace lockstep::fio
