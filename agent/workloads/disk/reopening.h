#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "common/descriptor.h"

namespace lockstep {

// Opens again, by its name alone, a file that has passed every check once. The checks read the
// file, which would count as the cost of opening it.
class Reopening {
 public:
  // Nothing for a device.
  static std::optional<Reopening> of(const Descriptor& checked_file);
  // Empty where the name no longer leads to that file.
  Descriptor open(const std::string& path) const;

 private:
  int flags_ = 0;
  dev_t device_ = 0;
  ino_t inode_ = 0;
};

}  // namespace lockstep
