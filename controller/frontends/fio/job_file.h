#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep::fio {

// One line of a job file, or one flag, as it was written.
struct Setting {
  std::string name;
  std::optional<std::string> value;
  // For messages: "job.fio:12".
  std::string origin;
};

struct Section {
  std::string name;
  std::string origin;
  std::vector<Setting> settings;
  // The files that it includes, however indirectly.
  std::vector<std::string> included;

  bool is_global() const { return name == "global"; }
};

// The sections of a file, with what they include. "-" is standard input.
std::vector<Section> read_job_file(const std::string& path);
// The same from text. `path` names it in messages, and is where includes are looked for.
std::vector<Section> parse_job_text(std::string_view text, const std::string& path);

// Replaces ${NAME} and the keywords, and works out arithmetic on keywords.
std::string expand(const std::string& value);

}  // namespace lockstep::fio
