#pragma once

#include <string>
#include <vector>

namespace lockstep {

// Every run is kept in $XDG_STATE_HOME/lockstep/runs, or else ~/.local/state/lockstep/runs.

// Makes that directory, and names the file for a run that starts now. Throws where it cannot.
std::string new_history_path(const std::string& run_id);
// Newest first.
std::vector<std::string> history_paths();
// The file that a user means: a path, "last", "last~N" for N runs before it, or a run's id.
std::string find_result(const std::string& name);

}  // namespace lockstep
