#include "agent/probes/mounts.h"

#include <fmt/format.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>

#include "agent/probes/kernel_text.h"
#include "common/files.h"
#include "common/text.h"

namespace lockstep {
namespace {

// The kernel writes a space in a path as \040.
std::string unescape_octal(const std::string& field) {
  std::string text;
  for (size_t i = 0; i < field.size(); ++i) {
    if (field[i] == '\\' && i + 3 < field.size()) {
      text += static_cast<char>(std::stoi(field.substr(i + 1, 3), nullptr, 8));
      i += 3;
    } else {
      text += field[i];
    }
  }
  return text;
}

}  // namespace

std::optional<std::string> Mount::option(const std::string& name) const {
  for (const std::string& entry : split(options, ',')) {
    if (entry == name) return "";
    if (entry.starts_with(name + "=")) return unescape_octal(entry.substr(name.size() + 1));
  }
  return std::nullopt;
}

std::vector<Mount> parse_mounts(std::string_view mountinfo) {
  std::vector<Mount> mounts;
  for (const std::string& line : split(mountinfo, '\n')) {
    const std::vector<std::string> fields = split(line, ' ');
    const auto dash = std::ranges::find(fields, "-");
    if (dash - fields.begin() < 6 || fields.end() - dash < 4) continue;
    const std::vector<std::string> device = split(fields[2], ':');
    mounts.push_back({.id = std::stoi(fields[0]),
                      .device = makedev(std::stoul(device.front()), std::stoul(device.back())),
                      .root = unescape_octal(fields[3]),
                      .point = unescape_octal(fields[4]),
                      .type = dash[1],
                      .source = unescape_octal(dash[2]),
                      .options = dash[3]});
  }
  return mounts;
}

std::vector<Mount> read_mounts() {
  return parse_mounts(read_kernel_file("/proc/self/mountinfo").value_or(""));
}

Mount mount_of(int fd) {
  // A worker may have a table of descriptors of its own.
  const auto id =
      read_keyed_number(fmt::format("/proc/self/task/{}/fdinfo/{}", ::gettid(), fd), "mnt_id:");
  // Only its own line is parsed, since a host of containers has thousands.
  const std::string table = "\n" + read_kernel_file("/proc/self/mountinfo").value_or("");
  const size_t start = id ? table.find(fmt::format("\n{} ", *id)) : std::string::npos;
  if (start != std::string::npos) {
    const std::string_view rest = std::string_view(table).substr(start + 1);
    const std::vector<Mount> found = parse_mounts(rest.substr(0, rest.find('\n')));
    if (!found.empty()) return found.front();
  }
  // A chroot hides the mount that it lies on.
  return {.type = "unknown"};
}

}  // namespace lockstep
