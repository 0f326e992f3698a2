#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include <array>

#include "agent/engines/file_engine.h"
#include "common/error.h"

namespace lockstep {
namespace {

// Frees the range of each write: a trim on a device, a hole in a file.
class DiscardEngine final : public FileEngine {
 public:
  explicit DiscardEngine(OpenFile opened) : FileEngine(std::move(opened)) {
    struct stat status{};
    checked(::fstat(fd(), &status), "examine", file().path);
    is_device_ = S_ISBLK(status.st_mode);
  }

  bool submit(Operation& operation) override {
    if (!operation.writes()) throw bad_input("the discard engine cannot read; use another");
    const std::array<uint64_t, 2> range = {operation.offset, operation.length};
    checked(is_device_ ? ::ioctl(fd(), BLKDISCARD, range.data())
                       : ::fallocate(fd(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                                     static_cast<off_t>(range[0]), static_cast<off_t>(range[1])),
            "discard a part of", file().path);
    return true;
  }

 private:
  bool is_device_ = false;
};

}  // namespace

std::unique_ptr<Engine> make_discard_engine(OpenFile file) {
  return std::make_unique<DiscardEngine>(std::move(file));
}

}  // namespace lockstep
