#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "common/error.h"

namespace lockstep {

// One worker's operations on the files beneath a directory, with one file open at a time. Paths
// are relative, and "." is the directory itself. No link is followed. What returns nothing throws.
class Tree {
 public:
  enum class Use : uint8_t { kRead, kOverwrite, kCreate };
  enum class Entry : uint8_t { kFile, kDirectory, kSpecial };
  using Visit = std::function<void(std::string_view name, Entry)>;

  virtual ~Tree() = default;

  // Returns 0 or an errno. The path must last until close().
  virtual int open(const std::string& path, Use use) = 0;
  // Nothing if it is not a regular file.
  virtual std::optional<uint64_t> size() = 0;
  // Each may move less than was asked. A read gives 0 at the end.
  virtual size_t read(std::span<std::byte> data, uint64_t offset) = 0;
  virtual size_t write(std::span<const std::byte> data, uint64_t offset) = 0;
  virtual void close() = 0;

  virtual void stat(const std::string& path) = 0;
  virtual void access(const std::string& path) = 0;
  virtual void chmod(const std::string& path, uint32_t mode) = 0;
  virtual void rename(const std::string& from, const std::string& to) = 0;
  virtual void unlink(const std::string& path) = 0;
  // It may be there already.
  virtual void make_directory(const std::string& path) = 0;
  virtual void remove_directory(const std::string& path) = 0;
  // Returns 0 or an errno, which is EXDEV for another mount.
  virtual int list(const std::string& path, const Visit& visit) = 0;

  // For messages.
  virtual std::string name_of(const std::string& path) const = 0;
  virtual Error error(std::string_view operation, const std::string& path, int number) const {
    return os_error(operation, name_of(path), number);
  }

  // The rest is for a client with a cache. These three act on the open file.
  virtual bool has_cache() const { return false; }
  virtual void start_writing_out(uint64_t /*offset*/, uint64_t /*length*/) {}
  virtual void flush_file() {}
  virtual void evict_file() {}
  virtual void flush_all() {}
};

}  // namespace lockstep
