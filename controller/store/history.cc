#include "controller/store/history.h"

#include <fmt/format.h>
#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>

#include "common/error.h"
#include "common/files.h"
#include "common/text.h"
#include "common/units.h"
#include "controller/store/labels.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

constexpr size_t kTimeDigits = 19;
constexpr std::string_view kResultEnding = ".json";

// A directory that was never made is empty; one that cannot be read is not.
std::vector<std::string> names_in(const fs::path& directory) {
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(directory, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  if (error && error != std::errc::no_such_file_or_directory) {
    throw failure(
        fmt::format("cannot read the history in {}: {}; make that a directory which you can read",
                    directory.string(), error.message()));
  }
  return names;
}

// Results name hosts and paths, which are no business of other users.
void make_private_directory(const fs::path& directory) {
  std::error_code error;
  if (fs::create_directories(directory, error)) {
    fs::permissions(directory, fs::perms::owner_all, error);
  }
  if (error) throw os_error("make", directory.string(), error.value());
}

}  // namespace

void History::make() const {
  make_private_directory(directory_);
  make_private_directory(directory_ / "runs");
}

std::string History::new_file(const std::string& run_id) {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  return fmt::format("{:019}-{}.json", Nanos(now).count(), run_id);
}

std::string History::id_of(const std::string& file) {
  return file.substr(0, file.size() - kResultEnding.size()).erase(0, kTimeDigits + 1);
}

std::chrono::system_clock::time_point History::time_of(const std::string& file) {
  return std::chrono::system_clock::time_point(Nanos(std::strtoll(file.c_str(), nullptr, 10)));
}

std::vector<std::string> History::files() const {
  std::vector<std::string> names = names_in(directory_ / "runs");
  std::erase_if(names, [](const std::string& name) {
    return !name.ends_with(kResultEnding) || name.find_first_not_of("0123456789") != kTimeDigits;
  });
  std::sort(names.rbegin(), names.rend());
  return names;
}

std::optional<std::string> History::find(const std::string& name) const {
  const std::vector<std::string> all = files();
  if (const std::optional<uint64_t> back = runs_before_last(name)) {
    if (*back < all.size()) return all[*back];
    throw bad_input(fmt::format("there is no run '{}': {} holds {}; see 'lockstep runs'", name,
                                path_of(""), counted(all.size(), "run")));
  }
  const auto named = baselines();
  const std::string ending = fmt::format("-{}.json", named.contains(name) ? named.at(name) : name);
  const auto found =
      std::ranges::find_if(all, [&](const std::string& file) { return file.ends_with(ending); });
  if (found != all.end()) return *found;
  if (!named.contains(name)) return std::nullopt;
  throw bad_input(fmt::format("the baseline '{}' is the run {}, which was deleted; set it again",
                              name, named.at(name)));
}

std::map<std::string, std::string> History::baselines() const {
  std::map<std::string, std::string> ids;
  for (const std::string& name : names_in(directory_ / "baselines")) {
    if (!name.starts_with('.')) ids[name] = trim(read_file(directory_ / "baselines" / name, kKiB));
  }
  return ids;
}

void History::set_baseline(const std::string& name, const std::string& run_id) const {
  check_plain_name("baseline", name);
  if (name == "last")
    throw bad_input("'last' means the newest run; give the baseline another name");
  const std::string path = directory_ / "baselines" / name;
  if (!run_id.empty()) {
    make_private_directory(directory_ / "baselines");
    replace_file(path, run_id + "\n");
  } else if (::unlink(path.c_str()) != 0) {
    if (errno != ENOENT) throw os_error("remove", path);
    throw bad_input(fmt::format("there is no baseline '{}'; see 'lockstep baseline'", name));
  }
}

std::optional<uint64_t> runs_before_last(const std::string& name) {
  if (name == "last") return 0;
  if (!name.starts_with("last~")) return std::nullopt;
  return parse_count(name.substr(name.find('~') + 1));
}

History own_history() {
  const char* state = std::getenv("XDG_STATE_HOME");
  if (state != nullptr && state[0] == '/') return History(fs::path(state) / "lockstep");
  const char* home = std::getenv("HOME");
  if (home == nullptr || home[0] != '/') {
    const passwd* user = ::getpwuid(::getuid());
    if (user == nullptr) {
      throw bad_input("this user has no home for saved runs; set XDG_STATE_HOME");
    }
    home = user->pw_dir;
  }
  return History(fs::path(home) / ".local/state/lockstep");
}

std::string new_history_path(const std::string& run_id) {
  const History history = own_history();
  history.make();
  return history.path_of(History::new_file(run_id));
}

std::string find_result(const std::string& name) {
  std::error_code ignored;
  const bool is_file = fs::exists(name, ignored) && !fs::is_directory(name, ignored);
  if (is_file || name.find('/') != std::string::npos) return name;
  const History history = own_history();
  const auto file = history.find(name);
  return file ? history.path_of(*file) : name;
}

}  // namespace lockstep
