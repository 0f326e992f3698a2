#pragma once

#include <string>
#include <vector>

#include "controller/model/options.h"
#include "proto/result.pb.h"

namespace lockstep {

// --json and its kin: an option for each format.
Options output_options();

// The files that the user asked for.
class Outputs {
 public:
  // Throws bad_input now for a path that could not be written later.
  explicit Outputs(const Settings& settings);

  // Whether an output goes to standard output, which must then hold nothing else.
  bool takes_stdout() const;
  // Throws bad_input if an output is that file, which the command reads.
  void refuse_to_replace(const std::string& input) const;
  // Keeps the result file current, as often as costs under 1% of the run. A run that calls this is
  // also kept in the user's history.
  void save_progress(const pb::Result& result);
  // Writes every output. Returns an error line for each that failed.
  std::vector<std::string> finish(const pb::Result& result);

 private:
  struct File {
    std::string path;
    std::string (*render)(const pb::Result&);
  };

  void save_to_history(const pb::Result& result, const std::string& json);

  std::vector<File> files_;
  std::vector<std::string> progress_paths_;
  bool keeps_history_ = false;
  std::string history_path_;
  Instant began_ = monotonic_now();
  Nanos spent_saving_{0};
};

}  // namespace lockstep
