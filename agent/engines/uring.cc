#include <fmt/format.h>
#include <liburing.h>

#include <system_error>

#include "agent/engines/file_engine.h"
#include "common/error.h"

namespace lockstep {
namespace {

// Queues operations and hands them to the kernel in one call, which also waits.
class UringEngine final : public FileEngine {
 public:
  explicit UringEngine(OpenFile opened) : FileEngine(std::move(opened)) {
    set_up_ring();
    const int descriptor = fd();
    fixed_file_ = io_uring_register_files(&ring_, &descriptor, 1) == 0;
    // Registered buffers count against RLIMIT_MEMLOCK. The result says when they didn't fit.
    const iovec buffers{file().buffers.data(), file().buffers.size()};
    fixed_buffers_ = io_uring_register_buffers(&ring_, &buffers, 1) == 0;
    io_uring_register_ring_fd(&ring_);
  }
  UringEngine(const UringEngine&) = delete;
  UringEngine& operator=(const UringEngine&) = delete;
  ~UringEngine() override {
    // A ring is torn down in the background, and NFS can't remove a file that is still open.
    if (fixed_file_) io_uring_unregister_files(&ring_);
    io_uring_queue_exit(&ring_);
  }

  bool submit(Operation& operation) override {
    io_uring_sqe* entry = io_uring_get_sqe(&ring_);
    // A polling thread may post completions before it gives their entries back.
    for (; entry == nullptr; entry = io_uring_get_sqe(&ring_)) [[unlikely]] {
      io_uring_submit(&ring_);
      io_uring_sqring_wait(&ring_);
    }
    const int plain = operation.writes() ? IORING_OP_WRITE : IORING_OP_READ;
    const int fixed = operation.writes() ? IORING_OP_WRITE_FIXED : IORING_OP_READ_FIXED;
    const bool registered = fixed_file_ && operation.elsewhere == nullptr;
    io_uring_prep_rw(fixed_buffers_ ? fixed : plain, entry,
                     registered ? 0 : file_of(operation).descriptor.get(), operation.buffer,
                     operation.length, operation.offset);
    entry->flags = registered ? IOSQE_FIXED_FILE : 0;
    io_uring_sqe_set_data(entry, &operation);
    return false;
  }

  size_t reap(std::span<Operation*> done, Instant until) override {
    const int result = enter(until);
    if (result < 0 && result != -ETIME && result != -EINTR && result != -EAGAIN) {
      throw os_error("use io_uring on", file().path, -result);
    }
    size_t count = 0;
    unsigned seen = 0;
    unsigned head = 0;
    io_uring_cqe* completion = nullptr;
    io_uring_for_each_cqe(&ring_, head, completion) {
      ++seen;
      // Before Linux 5.11, liburing limits a wait by queueing a time-out of its own.
      if (completion->user_data == LIBURING_UDATA_TIMEOUT) [[unlikely]]
        continue;
      auto* operation = static_cast<Operation*>(io_uring_cqe_get_data(completion));
      if (completion->res == -EOPNOTSUPP && file().job.engine().polled()) [[unlikely]] {
        throw bad_input(file_of(*operation).path +
                        " cannot be polled; give its device poll queues, or ask for no polling");
      }
      finish(*operation, completion->res);
      done[count++] = operation;
    }
    io_uring_cq_advance(&ring_, seen);
    return count;
  }

  void close() override {
    if (std::exchange(fixed_file_, false)) io_uring_unregister_files(&ring_);
    FileEngine::close();
  }

  void describe(std::map<std::string, std::string>& method) const override {
    method["registered_file"] = fixed_file_ ? "yes" : "no";
    method["registered_buffers"] = fixed_buffers_ ? "yes" : "no (over ulimit -l, or 1 GiB)";
  }

 private:
  void set_up_ring() {
    // The faster modes came with Linux 6.1 and 5.19; older kernels answer EINVAL.
    constexpr std::array<unsigned, 3> kModes = {
        IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN, IORING_SETUP_COOP_TASKRUN, 0};
    int result = -EINVAL;
    for (const unsigned usual : kModes) {
      const unsigned mode = (file().job.engine().sq_poll() ? IORING_SETUP_SQPOLL : usual) |
                            (file().job.engine().polled() ? IORING_SETUP_IOPOLL : 0);
      if (result == -EINVAL)
        result = io_uring_queue_init(file().job.engine().depth(), &ring_, mode);
    }
    if (result == -EPERM || result == -ENOSYS || result == -EACCES) {
      throw bad_input(fmt::format(
          "io_uring is forbidden or missing here ({}); allow it in the seccomp profile and in "
          "sysctl kernel.io_uring_disabled, or use --engine psync",
          std::generic_category().message(-result)));
    }
    if (result < 0) throw os_error("set up", "io_uring", -result);
  }

  int enter(Instant until) {
    if (until == Instant::max()) return io_uring_submit_and_wait(&ring_, 1);
    const int64_t left_ns = std::max(until - monotonic_now(), Nanos(1)).count();
    __kernel_timespec limit{.tv_sec = left_ns / 1'000'000'000, .tv_nsec = left_ns % 1'000'000'000};
    io_uring_cqe* ignored = nullptr;
    return io_uring_submit_and_wait_timeout(&ring_, &ignored, 1, &limit, nullptr);
  }

  io_uring ring_{};
  bool fixed_file_ = false;
  bool fixed_buffers_ = false;
};

}  // namespace

std::unique_ptr<Engine> make_uring_engine(OpenFile file) {
  return std::make_unique<UringEngine>(std::move(file));
}

}  // namespace lockstep
