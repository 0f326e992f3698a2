#pragma once

#include <string>
#include <vector>

#include "controller/session/session.h"
#include "controller/storage/disk_setup.h"

namespace lockstep {

// One of a worker's files, and the host that owns it.
struct WorkerFile {
  size_t host = 0;
  pb::DiskFile file;
};

// The files that a step's tests share, and what is known of their content.
class FileSet {
 public:
  enum class State : uint8_t {
    // Missing, or half written.
    kIncomplete,
    // Every block is written, but not all in one generation, so reads cannot be verified.
    kPatchy,
    kWhole,
  };

  // `foreign` means that each TARGET is a user's own file or device, which workers take parts of.
  FileSet(Session& session, const DiskSetup& setup, bool foreign);

  const std::vector<WorkerFile>& files() const { return files_; }
  State state() const { return state_; }

  // Makes the files new again: they get new ids, and unless they are kept the old ones are removed.
  void renew();
  // Around a phase that writes. `worked_on` gives, for each host, its workers' places in files().
  void begin_change();
  void end_change(State state, const GroupRecord& record,
                  const std::map<size_t, std::vector<size_t>>& worked_on);
  // Removes the files, unless they are kept.
  void release();

 private:
  void make_directories();
  // Whether the first test makes its own files.
  bool starts_anew() const;
  void load_kept();
  void save_kept();
  std::vector<Assignment> for_each_owner(
      const std::function<Any(const pb::DiskFile&)>& query) const;

  Session& session_;
  const DiskSetup& setup_;
  bool foreign_;
  bool kept_;
  std::vector<WorkerFile> files_;
  State state_ = State::kIncomplete;
  bool written_ = false;
};

// How much of each worker's size is already kept whole under --keep's name: the least of them.
uint64_t kept_size(Session& session, const DiskSetup& setup);

// "lockstep-NAME". Throws bad_input unless NAME is a plain word.
std::string kept_directory(const std::string& name);

}  // namespace lockstep
