#pragma once

#include <chrono>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace lockstep {

// A state directory's files: runs/TIME-ID.json for each result, and baselines/NAME with a run's
// id. Each is replaced in one step and needs no lock, so they stay right on any file system.
class History {
 public:
  explicit History(std::filesystem::path directory) : directory_(std::move(directory)) {}

  const std::filesystem::path& directory() const { return directory_; }
  // Makes the directories, for this user alone. Throws where it cannot.
  void make() const;
  // The name of the file for a run that starts now.
  static std::string new_file(const std::string& run_id);
  static std::string id_of(const std::string& file);
  static std::chrono::system_clock::time_point time_of(const std::string& file);
  std::string path_of(const std::string& file) const { return directory_ / "runs" / file; }
  // Newest first. Throws if the directory is there and cannot be read.
  std::vector<std::string> files() const;
  // The file of "last", "last~N" for N runs before it, a baseline or an id. It is never a path.
  std::optional<std::string> find(const std::string& name) const;

  // Each name, and its run's id.
  std::map<std::string, std::string> baselines() const;
  // An empty id removes it.
  void set_baseline(const std::string& name, const std::string& run_id) const;

 private:
  std::filesystem::path directory_;
};

// 0 for "last", N for "last~N", and nothing for any other name.
std::optional<uint64_t> runs_before_last(const std::string& name);
// In $XDG_STATE_HOME/lockstep, or else ~/.local/state/lockstep.
History own_history();
// Makes that directory, and names the file for a run that starts now. Throws where it cannot.
std::string new_history_path(const std::string& run_id);
// The file that a user means: a path, or a name in the user's own history.
std::string find_result(const std::string& name);

}  // namespace lockstep
