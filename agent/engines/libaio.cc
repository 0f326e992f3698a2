#include <linux/aio_abi.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <absl/time/time.h>
#include <algorithm>
#include <vector>

#include "agent/engines/file_engine.h"
#include "common/error.h"

namespace lockstep {
namespace {

// The kernel's native AIO, by the four system calls that libaio wraps. All that was queued since
// the last wait is handed over in one call.
class NativeAioEngine final : public FileEngine {
 public:
  explicit NativeAioEngine(OpenFile opened)
      : FileEngine(std::move(opened)),
        requests_(file().job.engine().depth()),
        events_(requests_.size()) {
    queued_.reserve(requests_.size());
    if (::syscall(SYS_io_setup, requests_.size(), &context_) == 0) return;
    if (errno == EAGAIN) {
      throw bad_input(
          "the kernel has no room for more AIO; lower --depth or --threads, or raise sysctl "
          "fs.aio-max-nr");
    }
    throw os_error("set up", "the kernel's AIO");
  }
  NativeAioEngine(const NativeAioEngine&) = delete;
  NativeAioEngine& operator=(const NativeAioEngine&) = delete;
  // Waits for whatever is in flight.
  ~NativeAioEngine() override { ::syscall(SYS_io_destroy, context_); }

  bool submit(Operation& operation) override {
    iocb& request = requests_[operation.slot];
    request.aio_data = reinterpret_cast<uintptr_t>(&operation);
    request.aio_lio_opcode = operation.writes() ? IOCB_CMD_PWRITE : IOCB_CMD_PREAD;
    request.aio_fildes = file_of(operation).descriptor.get();
    request.aio_buf = reinterpret_cast<uintptr_t>(operation.buffer);
    request.aio_nbytes = operation.length;
    request.aio_offset = static_cast<int64_t>(operation.offset);
    queued_.push_back(&request);
    return false;
  }

  size_t reap(std::span<Operation*> done, Instant until) override {
    hand_over();
    if (in_flight_ == 0) return 0;
    timespec limit = absl::ToTimespec(absl::FromChrono(std::max(until - monotonic_now(), 0ns)));
    const long count =
        ::syscall(SYS_io_getevents, context_, 1L, std::min(done.size(), events_.size()),
                  events_.data(), until == Instant::max() ? nullptr : &limit);
    if (count < 0 && errno == EINTR) return 0;
    in_flight_ -= checked(count, "use AIO on", file().path);
    for (long i = 0; i < count; ++i) {
      done[i] = reinterpret_cast<Operation*>(events_[i].data);
      finish(*done[i], events_[i].res);
    }
    return count;
  }

 private:
  void hand_over() {
    while (!queued_.empty()) {
      const long taken = ::syscall(SYS_io_submit, context_, queued_.size(), queued_.data());
      if (taken < 0 && (errno == EAGAIN || errno == EINTR)) return;
      if (taken < 0) fail(*reinterpret_cast<Operation*>(queued_[0]->aio_data), -errno);
      queued_.erase(queued_.begin(), queued_.begin() + taken);
      in_flight_ += taken;
    }
  }

  aio_context_t context_ = 0;
  // By slot.
  std::vector<iocb> requests_;
  std::vector<iocb*> queued_;
  std::vector<io_event> events_;
  long in_flight_ = 0;
};

}  // namespace

std::unique_ptr<Engine> make_libaio_engine(OpenFile file) {
  return std::make_unique<NativeAioEngine>(std::move(file));
}

}  // namespace lockstep
