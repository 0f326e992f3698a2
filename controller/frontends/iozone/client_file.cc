#include "controller/frontends/iozone/client_file.h"

#include <fmt/format.h>

#include <absl/strings/str_replace.h>
#include <algorithm>

#include "common/error.h"
#include "common/files.h"
#include "common/text.h"
#include "common/units.h"

namespace lockstep::iozone {
namespace {

// Trimmed, with comment lines left empty so that the numbering holds.
std::vector<std::string> typed_lines(const std::string& path) {
  std::string text = read_file(path, 16 * kMiB);
  if (text.find('\0') != std::string::npos) {
    throw bad_input(fmt::format("{} is UTF-16 or binary; save it as UTF-8", path));
  }
  text = std::string(without_bom(text));
  // Non-breaking spaces, from a web page.
  absl::StrReplaceAll({{"\xC2\xA0", " "}}, &text);
  std::vector<std::string> lines = split(text, text.find('\n') == std::string::npos ? '\r' : '\n');
  for (std::string& line : lines) {
    if (line.starts_with('#')) line.clear();
  }
  return lines;
}

}  // namespace

std::vector<Client> read_client_file(const std::string& path) {
  std::vector<Client> clients;
  std::map<std::string, std::string> first_spellings;
  size_t number = 0;
  for (const std::string& line : typed_lines(path)) {
    ++number;
    std::vector<std::string> fields = split_words(line);
    fields.erase(std::ranges::find_if(fields, [](auto& field) { return field.starts_with('#'); }),
                 fields.end());
    if (fields.empty()) continue;
    if (fields.size() < 3 || fields.size() > 4) {
      throw bad_input(fmt::format("{} line {} has {}; write 'host directory program [file]'", path,
                                  number, counted(fields.size(), "field")));
    }
    fields.resize(4);
    const std::string& host =
        first_spellings.emplace(lower_case(fields[0]), fields[0]).first->second;
    clients.push_back({host, fields[1], fields[2], fields[3]});
  }
  if (clients.empty()) {
    throw bad_input(fmt::format("{} lists no client; add 'host directory program' lines", path));
  }
  return clients;
}

std::vector<std::string> read_name_list(const std::string& path) {
  std::vector<std::string> names = typed_lines(path);
  std::erase(names, "");
  if (names.empty()) {
    throw bad_input(fmt::format("{} lists no file; put a name on each line", path));
  }
  return names;
}

}  // namespace lockstep::iozone
