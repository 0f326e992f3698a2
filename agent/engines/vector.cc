#include <sys/uio.h>
#include <unistd.h>

#include <array>

#include "agent/engines/file_engine.h"

namespace lockstep {
namespace {

// preadv and pwritev, with each block in up to 16 pieces of whole pages.
class VectorEngine final : public FileEngine {
 public:
  using FileEngine::FileEngine;

  bool submit(Operation& operation) override {
    transfer_all(operation, [&](std::byte* buffer, size_t length, off_t offset) {
      const int count = cut_into_pieces(buffer, length);
      if (polled_) {
        return (operation.writes() ? ::pwritev2 : ::preadv2)(fd(), pieces_.data(), count, offset,
                                                             RWF_HIPRI);
      }
      return operation.writes() ? ::pwritev(fd(), pieces_.data(), count, offset)
                                : ::preadv(fd(), pieces_.data(), count, offset);
    });
    return true;
  }

 private:
  int cut_into_pieces(std::byte* buffer, size_t length) {
    const size_t piece = (((length - 1) / (pieces_.size() * page_)) + 1) * page_;
    int count = 0;
    for (size_t at = 0; at < length; at += piece) {
      pieces_.at(count++) = {buffer + at, std::min(piece, length - at)};
    }
    return count;
  }

  const bool polled_ = file().job.engine().polled();
  const size_t page_ = ::getpagesize();
  std::array<iovec, 16> pieces_{};
};

}  // namespace

std::unique_ptr<Engine> make_vector_engine(OpenFile file) {
  return std::make_unique<VectorEngine>(std::move(file));
}

}  // namespace lockstep
