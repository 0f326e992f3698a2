#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "agent/targets/volume/program_file.h"
#include "common/error.h"

namespace lockstep {

// One worker's operations on the files beneath a directory, with one file open at a time. Paths
// are relative, and "." is the directory itself. No link is followed, but for those of a user's
// tree that lead to files outside it. What returns nothing throws.
class Tree {
 public:
  enum class Use : uint8_t { kRead, kOverwrite, kCreate, kUpdate };
  enum class Lock : uint8_t { kWholeFile, kByteRange };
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
  // False if it was there already.
  virtual bool make_directory(const std::string& path) = 0;
  // Returns 0 or an errno.
  virtual int link(const std::string& from, const std::string& to) = 0;
  // On the open file, until it is closed. Returns 0, EAGAIN if another has it, or another errno.
  virtual int try_lock(Lock /*kind*/) { return EOPNOTSUPP; }
  // How often it has lost its server and found it again, where it can tell.
  virtual uint64_t reconnects() const { return 0; }
  virtual void remove_directory(const std::string& path) = 0;
  // Returns 0 or an errno, which is EXDEV for another mount.
  virtual int list(const std::string& path, const Visit& visit) = 0;

  // Reads the top directory's names alone, and tells how many each batch held until told to stop.
  virtual void count_names(const std::function<bool(size_t)>& on_batch) = 0;
  // Makes this directory the top, so that no operation spends time on the way to it.
  virtual void enter(const std::string& directory) = 0;

  // For messages.
  virtual std::string name_of(const std::string& path) const = 0;
  virtual Error error(std::string_view operation, const std::string& path, int number) const {
    return os_error(operation, name_of(path), number);
  }

  void must_open(const std::string& path, Use use) {
    const int number = open(path, use);
    if (number != 0) throw error(use == Use::kCreate ? "create" : "open", path, number);
  }
  // Both are for the open file. Reading gives false if the file is too short.
  void write_whole(const std::string& path, std::span<const std::byte> data) {
    for (size_t at = 0, taken = 0; at < data.size(); at += taken) {
      taken = write(data.subspan(at), at);
      if (taken == 0) throw error("write", path, ENOSPC);
    }
  }
  bool read_whole(std::span<std::byte> data) {
    for (size_t at = 0, got = 0; at < data.size(); at += got) {
      got = read(data.subspan(at), at);
      if (got == 0) return false;
    }
    return true;
  }

  // Where it can, a call with no answer after this long fails with ETIMEDOUT. The tree is then of
  // no further use.
  virtual void set_patience(std::optional<Nanos> /*patience*/) {}

  // For object storage, which writes a file whole and reads it as a stream. The second comes before
  // the open of a file that is to be written, and the third before any file that is only sampled.
  virtual bool holds_objects() const { return false; }
  virtual void expect_bytes(uint64_t /*size*/) {}
  virtual void read_only_parts() {}

  // A file that is removed while a program holds it can still be used.
  virtual bool keeps_removed_files() const { return true; }
  // For a replay, as a program does them: a client's cache may answer. Each returns 0 or an errno,
  // and `flags` are of open_flag.
  virtual int hold(const std::string& /*path*/, uint64_t /*flags*/,
                   std::unique_ptr<ProgramFile>& /*file*/) {
    return EOPNOTSUPP;
  }
  virtual int look_at(const std::string& /*path*/) { return EOPNOTSUPP; }
  virtual int touch(const std::string& /*path*/) { return EOPNOTSUPP; }
  // Another tree has moved or removed a directory.
  virtual void forget_directories() {}

  // The rest is for a client with a cache. These three act on the open file.
  virtual bool has_cache() const { return false; }
  virtual void start_writing_out(uint64_t /*offset*/, uint64_t /*length*/) {}
  virtual void flush_file() {}
  virtual void evict_file() {}
  virtual void flush_all() {}
  // Makes the names in the top directory stable.
  virtual void flush_names() {}
};

}  // namespace lockstep
