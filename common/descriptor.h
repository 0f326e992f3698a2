#pragma once

#include <unistd.h>

#include <string_view>
#include <utility>

namespace lockstep {

// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(other.release()) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    other.reset();
    return *this;
  }
  ~Descriptor() { reset(); }

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }
  int release() { return std::exchange(fd_, -1); }
  void reset() {
    if (fd_ >= 0) ::close(release());
  }

 private:
  int fd_ = -1;
};

struct DescriptorPair {
  Descriptor first;
  Descriptor second;
};

// Both are close-on-exec. A pipe's first end reads.
DescriptorPair make_pipe();
DescriptorPair make_socket_pair();

// Writes all of the data; `name` is for the error.
void write_all(int fd, std::string_view data, std::string_view name);
// Whether a read would return at once, within the time limit.
bool wait_readable(int fd, int timeout_ms);
// Raises the soft descriptor limit to the hard one, and returns it.
size_t raise_descriptor_limit();

}  // namespace lockstep
