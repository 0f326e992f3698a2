#include "controller/fleet/host_line.h"

#include <fmt/format.h>

#include <span>

#include "common/error.h"
#include "common/limits.h"
#include "common/text.h"
#include "common/units.h"
#include "controller/fleet/host_pattern.h"

namespace lockstep {
namespace {

constexpr size_t kLongestHostSetting = 4096;

bool joins_last_word(const std::vector<std::string>& words, char next) {
  return !words.empty() &&
         (next == '=' || next == ',' || words.back().ends_with('=') || words.back().ends_with(','));
}

bool is_quote_mark(char c) { return c == '"' || c == '\''; }

// Words up to a comment. Quotes and brackets hold spaces, and spaces around = or a comma vanish.
std::vector<std::string> host_line_words(std::string_view line) {
  std::vector<std::string> words;
  bool in_word = false;
  char closer = 0;
  for (const char c : line) {
    if (closer != 0) {
      if (c != closer || c == ']') words.back() += c;
      if (c == closer) closer = 0;
    } else if (std::isspace(static_cast<unsigned char>(c)) != 0) {
      in_word = false;
    } else if (c == '#' && (!in_word || words.size() == 1)) {
      break;
    } else {
      const bool starts = !in_word && !joins_last_word(words, c);
      if (starts) words.emplace_back();
      in_word = true;
      if (is_quote_mark(c) && (starts || words.back().ends_with('='))) {
        closer = c;
        continue;
      }
      if (c == '[' && words.size() == 1) closer = ']';
      words.back() += c;
    }
  }
  if (closer != 0) throw bad_input(fmt::format("a closing {} is missing; add it", closer));
  return words;
}

uint64_t read_thread_setting(const std::string& key, const std::string& value) {
  const uint64_t threads = parse_count(value);
  if (threads == 0 || threads > kMaxThreads) {
    throw bad_input(fmt::format("{}={} is out of range; give 1 to {}, or leave the host out", key,
                                threads, kMaxThreads));
  }
  return threads;
}

void apply_host_setting(const std::string& word, HostSpec& host) {
  const size_t equals = word.find('=');
  if (equals == std::string::npos || equals == 0 || equals + 1 == word.size()) {
    throw bad_input(fmt::format(
        "'{}' is not a setting; put one host on a line, then dir=, threads=, data= or LABEL=VALUE",
        printable(word.substr(0, 80))));
  }
  const std::string key = lower_case(word.substr(0, equals));
  const std::string value = word.substr(equals + 1);
  if (key == "dir" || key == "directory") {
    host.directory = value;
  } else if (key == "threads" || key == "thread" || key == "slots" || key == "slot") {
    host.threads = read_thread_setting(key, value);
  } else if (key == "data") {
    const Address address = parse_address(value);
    if (address.port) throw bad_input("data= takes no port; give only the address");
    host.data_address = address.host;
  } else if (key == "agent") {
    host.agent_program = value;
  } else if (key != "max_slots" && key != "max-slots") {
    host.labels[printable(key)] = printable(value);
  }
}

bool is_iozone_client_line(std::span<const std::string> words) {
  return words.size() >= 3 && words.size() <= 4 && words[1].find('/') != std::string::npos &&
         words[1].find('=') > words[1].find('/');
}

}  // namespace

HostLine parse_host_line(std::string_view line) {
  const std::vector<std::string> words = host_line_words(line);
  if (words.empty()) return {};
  HostLine parsed{.patterns = split_host_patterns(words.front())};
  if (line.size() > words.front().size() + kLongestHostSetting) {
    throw bad_input(fmt::format("the line is too long; keep its settings under {} characters",
                                kLongestHostSetting));
  }
  if (is_iozone_client_line(words)) {
    parsed.settings.directory = words[1];
    return parsed;
  }
  for (const std::string& word : std::span(words).subspan(1)) {
    apply_host_setting(word, parsed.settings);
  }
  return parsed;
}

}  // namespace lockstep
