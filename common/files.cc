#include "common/files.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "common/descriptor.h"
#include "common/error.h"
#include "common/text.h"
#include "common/units.h"

namespace lockstep {
namespace {

// Reads until the end, or until just past the limit. Nothing means that errno says why.
std::optional<std::string> read_up_to(const std::string& path, size_t limit_bytes) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return std::nullopt;
  std::string content;
  if (struct stat status{}; ::fstat(file.get(), &status) == 0 && S_ISREG(status.st_mode)) {
    content.reserve(std::min<size_t>(status.st_size, limit_bytes));
  }
  std::array<char, 16 * kKiB> chunk{};
  while (content.size() <= limit_bytes) {
    const ssize_t got = ::read(file.get(), chunk.data(), chunk.size());
    if (got < 0) return std::nullopt;
    if (got == 0) break;
    content.append(chunk.data(), got);
  }
  return content;
}

}  // namespace

std::string read_file(const std::string& path, size_t limit_bytes) {
  const auto refuse_past_limit = [&](size_t size) {
    if (size <= limit_bytes) return;
    throw bad_input(fmt::format("{} is over the limit of {}; check that it is the right file", path,
                                format_bytes(static_cast<double>(limit_bytes))));
  };
  if (struct stat status{}; ::stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode)) {
    refuse_past_limit(status.st_size);
  }
  auto content = read_up_to(path, limit_bytes);
  if (!content) throw os_error("read", path).as_bad_input();
  refuse_past_limit(content->size());
  return std::move(*content);
}

std::optional<std::string> read_kernel_file(const std::string& path) {
  const auto content = read_up_to(path, 64 * kMiB);
  if (!content) return std::nullopt;
  return std::string(trim(*content));
}

}  // namespace lockstep
