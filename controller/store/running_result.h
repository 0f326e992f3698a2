#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "proto/result.pb.h"

namespace lockstep {

// Keeps the JSON files of a run that is under way current after every figure, at a cost that grows
// only with the number of figures. Each figure is a line. A small file is replaced whole; a large
// one has its end rewritten, and the facts above its figures are renewed whenever it has doubled.
class RunningResult {
 public:
  // The file is first written by the next save.
  void add_file(const std::string& path);
  // Call it after each figure that is added or revised. A file that cannot be written now, as when
  // the test has filled its disk, is tried again the next time.
  void save(const pb::Result& result);

 private:
  struct File {
    std::string path;
    // As it was left; nothing if it must be written whole.
    std::optional<size_t> size;
  };
  struct Line {
    size_t start = 0;
    size_t digest = 0;
  };

  size_t first_changed(const pb::Result& result) const;
  void write(File& file, std::optional<size_t> unchanged_bytes) const;

  std::vector<File> files_;
  std::string head_;
  std::string figures_;
  std::vector<Line> lines_;
  size_t size_at_renewal_ = 0;
};

// For a file that was killed in mid-save: the same with its last, broken figures left out. Nothing
// for any other text.
std::optional<std::string> mend_running_result(std::string_view json);

}  // namespace lockstep
