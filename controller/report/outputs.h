#pragma once

#include <string>
#include <vector>

#include "controller/plan/options.h"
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
  // Keeps the result file current, as often as costs under 1% of the run.
  void save_progress(const pb::Result& result);
  // Writes every output. Returns an error line for each that failed.
  std::vector<std::string> finish(const pb::Result& result);

 private:
  struct File {
    std::string path;
    std::string (*render)(const pb::Result&);
  };

  std::vector<File> files_;
  std::vector<std::string> progress_paths_;
  Instant began_ = monotonic_now();
  Nanos spent_saving_{0};
};

}  // namespace lockstep
