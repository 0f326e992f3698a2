#include "controller/fleet/host_line.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <span>

#include "common/error.h"
#include "common/limits.h"
#include "common/text.h"
#include "common/units.h"
#include "controller/fleet/host_pattern.h"

namespace lockstep {
namespace {

constexpr size_t kLongestHostSetting = 4096;
constexpr size_t kLongestHostLine = 2 * kMiB;

// "a = b" is one setting and "a, b" one list, but in "a= b=c" a has no value.
bool joins_last_word(const std::vector<std::string>& words, std::string_view rest) {
  if (words.empty()) return false;
  if (rest[0] == '=' || rest[0] == ',') return true;
  const size_t mark = rest.find_first_of("= \t\"'");
  const bool is_setting = mark != std::string_view::npos && rest[mark] == '=';
  return !is_setting && (words.back().ends_with('=') || words.back().ends_with(','));
}

bool is_quote_mark(char c) { return c == '"' || c == '\''; }

bool is_numeral(std::string_view word) {
  return !word.empty() && word.find_first_not_of("0123456789") == std::string_view::npos;
}

uint64_t read_thread_setting(const std::string& key, const std::string& value) {
  const uint64_t threads = parse_count(value);
  if (threads == 0 || threads > kMaxThreads) {
    throw bad_input(fmt::format("{}={} is out of range; give 1 to {}, or leave the host out", key,
                                threads, kMaxThreads));
  }
  return threads;
}

uint64_t read_worker_count(const std::string& host, const std::string& digits) {
  const uint64_t workers = parse_count(digits);
  if (workers == 0 || workers > kMaxThreads) {
    throw bad_input(fmt::format(
        "a number beside a host is its workers, from 1 to {0}; if {2} is a port, write {1}:{2}",
        kMaxThreads, host.substr(0, 80), workers));
  }
  return workers;
}

Error not_a_host_setting(const std::string& word) {
  return bad_input(
      fmt::format("'{}' is not a setting; after the hosts write dir=PATH, threads=N, data=ADDRESS "
                  "or LABEL=VALUE",
                  printable(word.substr(0, 80))));
}

bool is_iozone_client_line(std::span<const std::string> words) {
  return words.size() >= 3 && words.size() <= 4 && words[1].find('/') != std::string::npos &&
         words[1].find('=') > words[1].find('/') && words[1].find('[') > words[1].find('/');
}

// HOST SLOTS QUEUE@HOST [BINDING], as in $PE_HOSTFILE. Old versions leave out the @HOST.
bool is_grid_engine_line(std::span<const std::string> words) {
  if (words.size() < 3 || words.size() > 4 || !is_numeral(words[1])) return false;
  if (words[2].find('=') != std::string::npos) return false;
  const bool names_own_host = words[2].ends_with("@" + words[0]);
  return names_own_host || words[2].find(".q@") != std::string::npos || words[2].ends_with(".q") ||
         words.back() == "UNDEFINED" || words.back() == "<NULL>";
}

bool is_bare_ip_address(const std::string& word) {
  const bool dotted = word.find_first_not_of("0123456789.") == std::string::npos;
  return dotted ? !is_numeral(word) : std::ranges::count(word, ':') > 1 && word[0] != '[';
}

// Each of these would otherwise pass for more hosts.
void refuse_lookalikes_of_hosts(std::span<const std::string> words) {
  if (words.size() < 2) return;
  const auto is_name = [](const std::string& word) {
    return !is_bare_ip_address(word) && !is_numeral(word);
  };
  if (std::ranges::any_of(words, is_bare_ip_address) && std::ranges::any_of(words, is_name)) {
    throw bad_input(
        "an address beside a name may be one host or two; keep one of them, or give each a line");
  }
  for (const std::string& word : words.subspan(1)) {
    if (is_host_setting(lower_case(word)) || word.find_first_of("/~") < word.find('[')) {
      throw not_a_host_setting(word);
    }
  }
}

// "a b", LSF's "a 4 b 4" and its "4*a".
std::vector<HostMention> read_host_mentions(std::span<const std::string> words) {
  refuse_lookalikes_of_hosts(words);
  std::vector<HostMention> mentions;
  size_t of_last_word = 0;
  for (const std::string& word : words) {
    if (is_numeral(word) && !mentions.empty() && !mentions.back().workers) {
      for (HostMention& mention : std::span(mentions).subspan(of_last_word)) {
        mention.workers = read_worker_count(mention.pattern, word);
      }
      continue;
    }
    of_last_word = mentions.size();
    for (const std::string& pattern : split_host_patterns(word)) {
      if (is_numeral(pattern)) {
        throw bad_input(fmt::format("the number {0} is no host; write node{0}, or node threads={0}",
                                    pattern.substr(0, 20)));
      }
      const std::string factor = pattern.substr(0, pattern.find('*'));
      if (is_numeral(factor)) {
        const std::string host = pattern.substr(factor.size() + 1);
        mentions.push_back({host, read_worker_count(host, factor)});
      } else {
        mentions.push_back({pattern});
      }
    }
  }
  return mentions;
}

// Returns the closer that is still awaited, or 0. A bracket stays in the word, and a quote does
// not.
char add_enclosed(std::string& word, char c, char closer) {
  if (c != closer || c == ']') word += c;
  return c == closer ? '\0' : closer;
}

}  // namespace

std::vector<std::string> host_line_words(std::string_view line) {
  if (line.size() > kLongestHostLine) throw bad_input("the line is too long; split it");
  std::vector<std::string> words;
  bool in_word = false;
  bool in_value = false;
  char closer = 0;
  for (size_t at = 0; at < line.size(); ++at) {
    const char c = line[at];
    if (closer != 0) {
      closer = add_enclosed(words.back(), c, closer);
    } else if (std::isspace(static_cast<unsigned char>(c)) != 0) {
      in_word = false;
    } else if (c == '#' && (!in_word || !in_value)) {
      break;
    } else {
      const bool starts = !in_word && !joins_last_word(words, line.substr(at));
      if (starts) words.emplace_back();
      in_word = true;
      in_value = (in_value && !starts) || c == '=' || c == '/';
      if (is_quote_mark(c) && (starts || words.back().ends_with('='))) {
        closer = c;
        continue;
      }
      if (c == '[' && !in_value) closer = ']';
      words.back() += c;
    }
  }
  if (closer != 0) throw bad_input(fmt::format("a closing {} is missing; add it", closer));
  return words;
}

bool is_host_setting(std::string_view key) {
  constexpr std::array<std::string_view, 10> kKeys = {"dir",       "directory", "threads", "thread",
                                                      "slots",     "slot",      "data",    "agent",
                                                      "max_slots", "max-slots"};
  return std::ranges::count(kKeys, key) > 0;
}

void apply_host_setting(const std::string& key, const std::string& value, HostSpec& host) {
  if (key.size() + value.size() > kLongestHostSetting) {
    throw bad_input(
        fmt::format("a setting is too long; keep it under {} characters", kLongestHostSetting));
  }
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
  } else if (!is_host_setting(key)) {
    host.labels[printable(key)] = printable(value);
  }
}

HostLine parse_host_line(std::string_view line) {
  const std::vector<std::string> all = host_line_words(line);
  const std::span words(all);
  if (words.empty()) return {};
  if (is_grid_engine_line(words)) return {.mentions = read_host_mentions(words.first(2))};
  HostLine parsed;
  if (is_iozone_client_line(words)) {
    parsed.mentions = read_host_mentions(words.first(1));
    apply_host_setting("dir", words[1], parsed.settings);
    return parsed;
  }
  const auto settings = std::find_if(words.begin() + 1, words.end(), [](const std::string& word) {
    return word.find('=') != std::string::npos;
  });
  parsed.mentions = read_host_mentions({words.begin(), settings});
  for (const std::string& word : std::span(settings, words.end())) {
    const size_t equals = word.find('=');
    if (equals == std::string::npos || equals == 0 || equals + 1 == word.size()) {
      throw not_a_host_setting(word);
    }
    apply_host_setting(lower_case(word.substr(0, equals)), word.substr(equals + 1),
                       parsed.settings);
  }
  return parsed;
}

}  // namespace lockstep
