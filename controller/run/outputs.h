#pragma once

#include <string>
#include <vector>

#include "common/error.h"
#include "controller/events/announcer.h"
#include "controller/model/options.h"
#include "controller/store/running_result.h"
#include "proto/result.pb.h"

namespace lockstep {

// Whether writing to the first would replace the second, by whichever link.
bool are_one_file(const std::string& one, const std::string& other);

// --json and its kin: an option for each format.
Options output_options();

// What makes the file of that option; null if there is none.
using Renderer = std::string (*)(const pb::Result&);
Renderer renderer_of(const std::string& option);

// The files that the user asked for.
class Outputs {
 public:
  // Throws bad_input now for a path that could not be written later.
  explicit Outputs(const Settings& settings);

  // Whether an output goes to standard output, which must then hold nothing else.
  bool takes_stdout() const;
  bool is_verbose() const { return verbose_; }
  // Throws bad_input if an output is that file, which the command reads.
  void refuse_to_replace(const std::string& input) const;
  // Keeps the result file current, figure by figure. A run that calls this is also kept in the
  // user's history.
  void save_progress(const pb::Result& result);
  void announce(const pb::Event& event) { announcer_->announce(event); }
  void keep_out_of_history() { wants_history_ = false; }
  // Writes every output. Returns an error line for each that failed. A run that was refused before
  // its first figure replaces no file, and stays out of the history.
  std::vector<std::string> finish(const pb::Result& result, ExitStatus status = ExitStatus::kDone);

 private:
  struct File {
    std::string path;
    std::string (*render)(const pb::Result&);
    // Whether it held anything when the command began.
    bool had_content = false;
  };

  const std::string& history_path(const pb::Result& result);

  // The history keeps the whole result even so.
  bool redacts_;
  bool verbose_;
  std::unique_ptr<Announcer> announcer_;
  std::vector<File> files_;
  RunningResult running_;
  bool wants_history_ = true;
  bool keeps_history_ = false;
  std::string history_path_;
};

}  // namespace lockstep
