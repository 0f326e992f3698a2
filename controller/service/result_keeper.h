#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "controller/service/run_process.h"
#include "controller/store/store.h"

namespace lockstep {

// Completes the result of each run that has ended, and takes it out of the stored queue once it is
// on the disk. While the disk is full, the result is served from memory.
class ResultKeeper {
 public:
  explicit ResultKeeper(Store& store) : store_(store) {}

  // `announced` is the run as it was listed. `why_stopped` is empty unless the service stopped it.
  // Returns the result, which has no figures where its file cannot be read.
  std::shared_ptr<const pb::Result> keep(const pb::RunOrder& order, const pb::RunSummary& announced,
                                         RunEnding ending, const std::string& why_stopped);
  void try_again();
  // Empty for a run that is saved.
  std::string why_unsaved(const std::string& id);

 private:
  struct Ended {
    std::string path;
    // Null where the file is already as it should be.
    std::shared_ptr<const pb::Result> to_write;
    uint32_t exit_status = 0;
    std::string why_unsaved;
  };

  bool save(Ended& run);

  Store& store_;
  std::mutex mutex_;
  // By id.
  std::map<std::string, Ended> held_;
};

}  // namespace lockstep
