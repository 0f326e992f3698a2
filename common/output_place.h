#pragma once

#include <cstdint>
#include <string>

#include "common/error.h"

namespace lockstep {

// What the path of an output leads to. Only a kFile is ever replaced.
struct OutputPlace {
  enum class Kind : uint8_t {
    // A regular file, or nothing yet.
    kFile,
    // One that this process was given: "-", /dev/stdout, /dev/fd/N, or the file that standard
    // output or error is redirected to.
    kDescriptor,
    // A FIFO, a terminal or the like, or another process's descriptor.
    kStream,
  };

  Kind kind = Kind::kFile;
  // Behind every symbolic link, and the same for each spelling of the path.
  std::string path;
  int descriptor = -1;

  bool operator==(const OutputPlace&) const = default;
};

OutputPlace locate_output(const std::string& path);

// "cannot write PATH: the cause; the remedy".
Error output_error(const std::string& path, int error_number = errno);

}  // namespace lockstep
