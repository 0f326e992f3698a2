#pragma once

#include <vector>

#include "agent/data/distributions.h"
#include "agent/workloads/files/file_list.h"
#include "proto/tree.pb.h"

namespace lockstep {

// The files of a TreeStock, one share after another, in constant memory.
class StockFiles final : public FileList {
 public:
  explicit StockFiles(const pb::TreeStock& stock);

  uint64_t count() const override { return firsts_.back(); }
  void locate(uint64_t number, TreeFile& file) const override;

  // The number of a share's first file.
  uint64_t first_of(size_t share) const { return firsts_[share]; }
  // The directory that holds all of that share's files, at some depth.
  std::string directory_of(size_t share) const;
  // The directories that hold its files themselves.
  std::vector<std::string> leaves_of(size_t share) const;

 private:
  void name_directory(std::string& path, uint32_t id, std::optional<uint64_t> leaf) const;

  uint64_t seed_;
  uint64_t per_directory_;
  SizeMix sizes_;
  std::vector<uint32_t> ids_;
  // And the count, at the end.
  std::vector<uint64_t> firsts_ = {0};
};

// Adds a name such as "lockstep.f7.0000002a".
void append_entry_name(std::string& path, char kind, uint32_t id, uint64_t index);
// What comes before the last slash.
std::string_view directory_in(std::string_view path);

}  // namespace lockstep
