#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace lockstep {

struct TreeFile {
  std::string path;
  // Not known for a user's file.
  std::optional<uint64_t> size;
  // Of its content.
  uint64_t id = 0;
};

// The files that one host works on, by number. Any thread may use it.
class FileList {
 public:
  virtual ~FileList() = default;

  virtual uint64_t count() const = 0;
  // It allocates only until the path has room for the longest.
  virtual void locate(uint64_t number, TreeFile& file) const = 0;
};

}  // namespace lockstep
