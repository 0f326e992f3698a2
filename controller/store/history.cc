#include "controller/store/history.h"

#include <fmt/format.h>
#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <filesystem>

#include "common/error.h"
#include "common/text.h"
#include "common/units.h"

namespace lockstep {
namespace {

std::filesystem::path history_directory() {
  const char* state = std::getenv("XDG_STATE_HOME");
  if (state != nullptr && state[0] == '/') return std::filesystem::path(state) / "lockstep/runs";
  const char* home = std::getenv("HOME");
  if (home == nullptr || home[0] != '/') {
    const passwd* user = ::getpwuid(::getuid());
    if (user == nullptr) {
      throw bad_input("this user has no home for saved runs; set XDG_STATE_HOME");
    }
    home = user->pw_dir;
  }
  return std::filesystem::path(home) / ".local/state/lockstep/runs";
}

}  // namespace

std::string new_history_path(const std::string& run_id) {
  namespace fs = std::filesystem;
  const fs::path directory = history_directory();
  std::error_code error;
  // Results name hosts and paths, which are no business of other users.
  if (fs::create_directories(directory, error)) {
    fs::permissions(directory, fs::perms::owner_all, error);
  }
  if (error) throw os_error("make", directory.string(), error.value());
  // Names sort by the time of starting.
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  return directory / fmt::format("{:019}-{}.json", Nanos(now).count(), run_id);
}

std::vector<std::string> history_paths() {
  std::vector<std::string> paths;
  std::error_code absent;
  for (const auto& entry : std::filesystem::directory_iterator(history_directory(), absent)) {
    const std::string name = entry.path().filename();
    if (name.ends_with(".json") && name.find_first_not_of("0123456789") == 19) {
      paths.push_back(entry.path());
    }
  }
  std::ranges::sort(paths, std::greater());
  return paths;
}

std::string find_result(const std::string& name) {
  std::error_code ignored;
  if (std::filesystem::exists(name, ignored) && !std::filesystem::is_directory(name, ignored)) {
    return name;
  }
  const std::vector<std::string> paths = history_paths();
  if (name == "last" || name.starts_with("last~")) {
    const uint64_t back = name == "last" ? 0 : parse_count(name.substr(name.find('~') + 1));
    if (back < paths.size()) return paths[back];
    throw bad_input(fmt::format("there is no run '{}': {} holds {}; see 'lockstep runs'", name,
                                history_directory().string(), counted(paths.size(), "run")));
  }
  const auto found = std::ranges::find_if(
      paths, [&](const std::string& path) { return path.ends_with("-" + name + ".json"); });
  return found == paths.end() ? name : *found;
}

}  // namespace lockstep
