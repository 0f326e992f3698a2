#pragma once

#include <string>
#include <string_view>

#include "common/outlet.h"
#include "common/output_place.h"

namespace lockstep {

// An output that is written as the run goes on. It is not touched before the first append, which
// empties a file of that name.
class OutputStream {
 public:
  explicit OutputStream(std::string path);

  // Neither waits for a reader nor throws.
  void append(std::string_view text);
  // Throws if any text was lost. A pager may take for ever, and a FIFO has seconds to be read.
  void finish();

 private:
  Outlet& outlet();
  void try_to_open();

  std::string path_;
  OutputPlace place_;
  Outlet own_outlet_;
  int fd_ = -1;
  int open_error_ = 0;
  // Held back until a FIFO has a reader.
  std::string unsent_;
};

}  // namespace lockstep
