#include "controller/fleet/host_text.h"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include "common/error.h"
#include "common/text.h"

namespace lockstep {
namespace {

// Hosts that guard their sshd ban whoever talks something else to it.
constexpr uint16_t kSshPort = 22;

}  // namespace

// Besides the BOM and line ends, what a page or a word processor makes of spaces and quotes.
HostText::HostText(std::string_view text, std::string_view origin)
    : origin_(origin),
      text_(absl::StrReplaceAll(absl::string_view(text.data(), text.size()), {{"\xEF\xBB\xBF", ""},
                                                                              {"\r\n", "\n"},
                                                                              {"\r", "\n"},
                                                                              {"\u00A0", " "},
                                                                              {"\u201C", "\""},
                                                                              {"\u201D", "\""}})) {
  if (text.find('\0') != std::string_view::npos) {
    throw bad_input(fmt::format("{} is UTF-16 or not text; save it as UTF-8", origin));
  }
}

void HostText::for_each_line(const std::function<void(std::string_view)>& visit) {
  line_number_ = 0;
  for (std::string_view rest = text_; !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    ++line_number_;
    const std::string_view bare = trim(line);
    if (bare.empty() || bare[0] == '#' || bare[0] == ';') continue;
    at_line(line_number_, [&] { visit(line); });
  }
}

std::string_view HostText::first_line() {
  std::string_view first;
  for_each_line([&](std::string_view line) {
    if (first.empty() && trim(line) != "---") first = line;
  });
  return first;
}

void HostText::at_line(size_t number, const std::function<void()>& action) const {
  try {
    action();
  } catch (const Error& error) {
    throw Error(error.status(), fmt::format("{}, line {}: {}", origin_, number, error.what()));
  }
}

bool HostText::has_agent_at(const Address& address) {
  if (address.port == kSshPort) return false;
  const auto [entry, is_new] = has_agent_.emplace(address.with_port(), false);
  if (settled_) return entry->second;
  if (is_new) doubtful_.push_back(address);
  return true;
}

void HostText::settle_ports(const std::vector<Address>& with_agents) {
  settled_ = true;
  for (const Address& address : with_agents) has_agent_[address.with_port()] = true;
}

void HostText::note_once(const std::string& subject, const std::function<std::string()>& word) {
  if (!notes_.contains(subject)) notes_[subject] = printable(origin_ + ": " + word());
}

std::vector<std::string> HostText::notes() const {
  std::vector<std::string> all;
  all.reserve(notes_.size());
  for (const auto& [subject, note] : notes_) all.push_back(note);
  return all;
}

}  // namespace lockstep
