#include <aio.h>
#include <fcntl.h>

#include <absl/time/time.h>
#include <mutex>
#include <vector>

#include "agent/engines/file_engine.h"
#include "common/error.h"

namespace lockstep {
namespace {

// glibc serves the requests on one descriptor in turn, with at most 20 threads in all. To really
// hold the depth, each slot has a descriptor of its own, and the limit on threads is lifted.
class PosixAioEngine final : public FileEngine {
 public:
  explicit PosixAioEngine(OpenFile opened)
      : FileEngine(std::move(opened)),
        slots_(file().job.engine().depth()),
        in_flight_(slots_.size()) {
    static std::once_flag once;
    std::call_once(once, [] {
      const aioinit pool{.aio_threads = 1 << 20, .aio_num = 64, .aio_idle_time = 1};
      ::aio_init(&pool);
    });
    if (file().job.engine().one_descriptor()) return;
    for (Slot& slot : slots_) {
      slot.descriptor = Descriptor(checked(::fcntl(fd(), F_DUPFD_CLOEXEC, 0), "open", file().path));
    }
  }
  PosixAioEngine(const PosixAioEngine&) = delete;
  PosixAioEngine& operator=(const PosixAioEngine&) = delete;
  ~PosixAioEngine() override {
    // After a failure, glibc's threads may still be using the requests and their buffers.
    for (const aiocb* request : in_flight_) {
      while (request != nullptr && ::aio_error(request) == EINPROGRESS) {
        ::aio_suspend(&request, 1, nullptr);
      }
    }
  }

  bool submit(Operation& operation) override {
    Slot& slot = slots_[operation.slot];
    slot.operation = &operation;
    aiocb& request = slot.request = {};
    request.aio_fildes = descriptor_for(operation, slot);
    request.aio_buf = operation.buffer;
    request.aio_nbytes = operation.length;
    request.aio_offset = static_cast<off_t>(operation.offset);
    request.aio_sigevent.sigev_notify = SIGEV_NONE;
    if ((operation.writes() ? ::aio_write(&request) : ::aio_read(&request)) < 0) {
      fail(operation, -errno);
    }
    in_flight_[operation.slot] = &request;
    return false;
  }

  size_t reap(std::span<Operation*> done, Instant until) override {
    const timespec limit =
        absl::ToTimespec(absl::FromChrono(std::clamp<Nanos>(until - monotonic_now(), 0ns, 1s)));
    ::aio_suspend(in_flight_.data(), static_cast<int>(in_flight_.size()), &limit);
    size_t count = 0;
    for (size_t index = 0; index < slots_.size(); ++index) {
      Slot& slot = slots_[index];
      const int error = in_flight_[index] == nullptr ? EINPROGRESS : ::aio_error(&slot.request);
      if (error == EINPROGRESS) continue;
      in_flight_[index] = nullptr;
      slot.borrowed.reset();
      const ssize_t moved = ::aio_return(&slot.request);
      finish(*slot.operation, moved < 0 ? -error : moved);
      done[count++] = slot.operation;
    }
    return count;
  }

  void close() override {
    for (Slot& slot : slots_) slot.descriptor.reset();
    FileEngine::close();
  }

 private:
  struct Slot {
    Descriptor descriptor;
    // For one operation on another file.
    Descriptor borrowed;
    aiocb request{};
    Operation* operation = nullptr;
  };

  int descriptor_for(const Operation& operation, Slot& slot) const {
    const OpenFile& own = file_of(operation);
    if (file().job.engine().one_descriptor()) return own.descriptor.get();
    if (operation.elsewhere == nullptr) return slot.descriptor.get();
    slot.borrowed =
        Descriptor(checked(::fcntl(own.descriptor.get(), F_DUPFD_CLOEXEC, 0), "open", own.path));
    return slot.borrowed.get();
  }

  std::vector<Slot> slots_;
  // By slot, and null where it is idle, as aio_suspend wants it.
  std::vector<const aiocb*> in_flight_;
};

}  // namespace

std::unique_ptr<Engine> make_posixaio_engine(OpenFile file) {
  return std::make_unique<PosixAioEngine>(std::move(file));
}

}  // namespace lockstep
