// The ceiling for a file benchmark: the system calls, with no timing or counting around each.
//
//   file_loop randread|read|uring|write FILE BLOCK SECONDS    prints operations a second
//
// Reads range over the whole of FILE, whose number of blocks is a power of two. Writes fill a new
// FILE with 1 GiB from one constant buffer.

#include <fcntl.h>
#include <liburing.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>

#include "bare.h"

namespace {

constexpr unsigned kDepth = 32;

// `step` does `ops` operations. The clock is read once in 256 steps.
template <typename Step>
double rate_of(double seconds, unsigned ops, Step step) {
  const Clock::time_point start = Clock::now();
  double done = 0;
  for (; seconds_since(start) < seconds; done += 256 * ops) {
    for (int i = 0; i < 256; ++i) step();
  }
  return done / seconds_since(start);
}

struct Blocks {
  int fd;
  char* buffer;
  long bytes;
  uint64_t count;
  uint64_t position = 0;

  // A full-period generator visits each block once in a pass, as fio and Lockstep do.
  off_t next(bool random) {
    position = (random ? (position * 6364136223846793005) + 1442695040888963407 : position + 1) &
               (count - 1);
    return static_cast<off_t>(position) * bytes;
  }
};

double read_with_pread(Blocks blocks, bool random, double seconds) {
  return rate_of(seconds, 1, [&] {
    const off_t offset = blocks.next(random);
    require(::syscall(SYS_pread64, blocks.fd, blocks.buffer, blocks.bytes, offset) == blocks.bytes,
            "pread");
  });
}

double read_with_uring(Blocks blocks, double seconds) {
  io_uring ring{};
  const iovec buffers{blocks.buffer, static_cast<size_t>(blocks.bytes) * kDepth};
  require(io_uring_queue_init(kDepth, &ring, 0) == 0 &&
              io_uring_register_files(&ring, &blocks.fd, 1) == 0 &&
              io_uring_register_buffers(&ring, &buffers, 1) == 0,
          "io_uring");
  return rate_of(seconds, kDepth, [&] {
    for (unsigned slot = 0; slot < kDepth; ++slot) {
      io_uring_sqe* entry = io_uring_get_sqe(&ring);
      io_uring_prep_read_fixed(entry, 0, blocks.buffer + (slot * blocks.bytes), blocks.bytes,
                               blocks.next(true), 0);
      entry->flags = IOSQE_FIXED_FILE;
    }
    io_uring_cqe* first = nullptr;
    require(io_uring_submit_and_wait(&ring, kDepth) == kDepth &&
                io_uring_peek_cqe(&ring, &first) == 0 && first->res == blocks.bytes,
            "io_uring_enter");
    io_uring_cq_advance(&ring, kDepth);
  });
}

double write_new_file(Blocks blocks) {
  const long count = (1L << 30) / blocks.bytes;
  const Clock::time_point start = Clock::now();
  for (long i = 0; i < count; ++i) {
    require(::write(blocks.fd, blocks.buffer, blocks.bytes) == blocks.bytes, "write");
  }
  require(::fsync(blocks.fd) == 0, "fsync");
  return static_cast<double>(count) / seconds_since(start);
}

double measure(const std::string& mode, const char* path, long block, double seconds) {
  const bool writes = mode == "write";
  const int fd = ::open(path, writes ? O_WRONLY | O_CREAT | O_EXCL : O_RDONLY, 0600);
  require(fd >= 0, path);
  auto* buffer = static_cast<char*>(std::aligned_alloc(4096, block * kDepth));
  std::memset(buffer, 1, block * kDepth);
  const Blocks blocks{fd, buffer, block, static_cast<uint64_t>(::lseek(fd, 0, SEEK_END) / block)};
  if (writes) return write_new_file(blocks);
  if (mode == "uring") return read_with_uring(blocks, seconds);
  return read_with_pread(blocks, mode == "randread", seconds);
}

}  // namespace

int main(int argc, char** argv) {
  require(argc == 5, "usage: file_loop MODE FILE BLOCK SECONDS");
  std::printf("%f\n", measure(argv[1], argv[2], std::stol(argv[3]), std::stod(argv[4])));
}
