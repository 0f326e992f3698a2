#pragma once

#include <cstddef>
#include <span>
#include <string>

namespace lockstep {

// One worker's metadata operations in one directory. It picks no names and keeps no time. Names
// are plain, and begin with kOwnPrefix. Every operation succeeds whole, or throws.
class Metadata {
 public:
  virtual ~Metadata() = default;

  virtual void make_directory(const std::string& name) = 0;
  virtual void remove_directory(const std::string& name) = 0;
  // Creates a file that did not exist, writes the content, which may be empty, and closes it.
  virtual void create(const std::string& name, std::span<const std::byte> content) = 0;
  virtual void stat(const std::string& name) = 0;
  // Opens the file, reads enough to fill `content`, which may be empty, and closes it.
  virtual void open(const std::string& name, std::span<std::byte> content) = 0;
  virtual void rename(const std::string& from, const std::string& to) = 0;
  virtual void unlink(const std::string& name) = 0;
  // Fetches the directory's next batch of entries, and returns how many there are besides "." and
  // "..". After the last batch it returns 0, and the call after that starts again.
  virtual size_t list_next() = 0;

  // Makes every change so far durable. A server that commits each change leaves nothing to do.
  virtual void flush() {}
};

}  // namespace lockstep
