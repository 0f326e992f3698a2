#include "common/files.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <array>
#include <filesystem>

#include "common/descriptor.h"
#include "common/error.h"
#include "common/text.h"
#include "common/units.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

// Reads until the end, or until just past the limit. Nothing means that errno says why.
std::optional<std::string> read_up_to(const std::string& path, size_t limit_bytes) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return std::nullopt;
  std::string content;
  std::array<char, 16 * kKiB> chunk{};
  while (content.size() <= limit_bytes) {
    const ssize_t got = ::read(file.get(), chunk.data(), chunk.size());
    if (got < 0) return std::nullopt;
    if (got == 0) break;
    content.append(chunk.data(), got);
  }
  return content;
}

bool is_device_or_pipe(const std::string& path) {
  std::error_code ignored;
  return fs::is_other(path, ignored);
}

// Renaming over a symbolic link would replace the link, not the file that it names.
std::string behind_links(const std::string& path) {
  std::error_code error;
  const fs::path real = fs::canonical(path, error);
  return error ? path : real.string();
}

std::string draft_of(const std::string& path) {
  return fs::path(path).replace_filename(fmt::format(".lockstep-draft-{}", ::getpid()));
}

Descriptor create_draft(const std::string& path) {
  return Descriptor(checked(
      ::open(draft_of(path).c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0666),
      "write", path));
}

}  // namespace

std::string read_file(const std::string& path, size_t limit_bytes) {
  auto content = read_up_to(path, limit_bytes);
  if (!content) throw os_error("read", path).as_bad_input();
  if (content->size() > limit_bytes) {
    throw bad_input(fmt::format("{} is over the limit of {}; check that it is the right file", path,
                                format_bytes(static_cast<double>(limit_bytes))));
  }
  return std::move(*content);
}

std::optional<std::string> read_kernel_file(const std::string& path) {
  const auto content = read_up_to(path, 64 * kMiB);
  if (!content) return std::nullopt;
  return std::string(trim(*content));
}

void replace_file(const std::string& path, std::string_view content) {
  if (path == "-") {
    write_all(STDOUT_FILENO, content, "standard output");
    return;
  }
  if (is_device_or_pipe(path)) {
    const Descriptor file(checked(::open(path.c_str(), O_WRONLY | O_CLOEXEC), "write", path));
    write_all(file.get(), content, path);
    return;
  }
  const std::string real = behind_links(path);
  const Descriptor draft = create_draft(real);
  try {
    write_all(draft.get(), content, path);
    checked(::rename(draft_of(real).c_str(), real.c_str()), "replace", path);
  } catch (const Error&) {
    ::unlink(draft_of(real).c_str());
    throw;
  }
}

void check_replaceable(const std::string& path) {
  if (path == "-" || is_device_or_pipe(path)) return;
  std::error_code ignored;
  if (path.empty() || fs::is_directory(path, ignored)) {
    throw bad_input(fmt::format("cannot write '{}'; give the name of a file", path));
  }
  try {
    const std::string real = behind_links(path);
    create_draft(real);
    ::unlink(draft_of(real).c_str());
  } catch (const Error& error) {
    throw error.as_bad_input();
  }
}

}  // namespace lockstep
