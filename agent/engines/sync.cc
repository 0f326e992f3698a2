#include "agent/engines/file_engine.h"
#include "common/error.h"

namespace lockstep {
namespace {

// read and write, with an lseek only where the pattern jumps.
class SyncEngine final : public FileEngine {
 public:
  using FileEngine::FileEngine;

  bool submit(Operation& operation) override {
    if (operation.offset != position_) {
      checked(::lseek(fd(), static_cast<off_t>(operation.offset), SEEK_SET), "seek in",
              file().path);
    }
    transfer_all(operation, [&](std::byte* buffer, size_t length, off_t /*offset*/) {
      return operation.writes() ? ::write(fd(), buffer, length) : ::read(fd(), buffer, length);
    });
    position_ = operation.offset + operation.length;
    return true;
  }

 private:
  uint64_t position_ = 0;
};

}  // namespace

std::unique_ptr<Engine> make_sync_engine(OpenFile file) {
  return std::make_unique<SyncEngine>(std::move(file));
}

}  // namespace lockstep
