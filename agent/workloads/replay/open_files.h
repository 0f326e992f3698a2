#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

namespace lockstep {

// A program may go on using a file that it has removed. An NFS server forgets such a file, so a
// client gives it another name until it is closed, as the kernel's does. This keeps track of which
// files need that. Paths and handles are the script's numbers.
class OpenFiles {
 public:
  void note_open(uint64_t handle, uint64_t path);
  void note_rename(uint64_t from, uint64_t to);
  // For a path that is about to be removed or replaced: the name to move it to, if it is open.
  std::optional<std::string> hide(uint64_t path);
  // The name to remove, if that was the last handle of a hidden file.
  std::optional<std::string> note_close(uint64_t handle);

 private:
  struct File {
    uint64_t path = 0;
    size_t handles = 0;
    std::optional<std::string> hidden_as;
  };

  std::mutex mutex_;
  std::map<uint64_t, std::shared_ptr<File>> by_path_;
  std::map<uint64_t, std::shared_ptr<File>> by_handle_;
  uint64_t hidden_ = 0;
};

}  // namespace lockstep
