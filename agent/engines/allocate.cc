#include <fcntl.h>

#include "agent/engines/file_engine.h"
#include "common/error.h"

namespace lockstep {
namespace {

// Reserves each operation's range and moves no data. Only a write makes the file longer.
class AllocateEngine final : public FileEngine {
 public:
  using FileEngine::FileEngine;

  bool submit(Operation& operation) override {
    checked(::fallocate(fd(), operation.writes() ? 0 : FALLOC_FL_KEEP_SIZE,
                        static_cast<off_t>(operation.offset), static_cast<off_t>(operation.length)),
            "allocate", file().path);
    return true;
  }
};

}  // namespace

std::unique_ptr<Engine> make_allocate_engine(OpenFile file) {
  return std::make_unique<AllocateEngine>(std::move(file));
}

}  // namespace lockstep
