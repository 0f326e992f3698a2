#pragma once

#include <cstddef>
#include <span>

#include "common/file_call.h"

namespace lockstep {

class Tree;

// A file or a directory that stays open beside others, as a program's do. Several threads may use
// it at once, each through a Tree of its own.
class ProgramFile {
 public:
  virtual ~ProgramFile() = default;

  // Makes a call that has a handle as its subject, and returns the bytes that it moved, or -errno.
  // A transfer takes at most the size of `data`, and a copy goes to `sink`.
  virtual int64_t perform(Tree& tree, const FileCall& call, std::span<std::byte> data,
                          ProgramFile* sink) = 0;
};

}  // namespace lockstep
