#include "common/output_stream.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <thread>

#include "common/console.h"

namespace lockstep {
namespace {

constexpr Nanos kWaitForReader = 10s;

}  // namespace

OutputStream::OutputStream(std::string path)
    : path_(std::move(path)), place_(locate_output(path_)), fd_(place_.descriptor) {}

Outlet& OutputStream::outlet() {
  const bool is_console = place_.descriptor == STDOUT_FILENO || place_.descriptor == STDERR_FILENO;
  return is_console ? console() : own_outlet_;
}

void OutputStream::try_to_open() {
  const int how = place_.kind == OutputPlace::Kind::kFile ? O_CREAT | O_TRUNC : O_APPEND;
  Descriptor file(
      ::open(place_.path.c_str(), O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC | how, 0666));
  open_error_ = file ? 0 : errno;
  if (file) fd_ = own_outlet_.adopt(std::move(file));
}

void OutputStream::append(std::string_view text) {
  unsent_ += text;
  if (fd_ < 0) try_to_open();
  if (fd_ >= 0) outlet().write(fd_, std::exchange(unsent_, {}));
}

void OutputStream::finish() {
  for (const Instant began = monotonic_now();
       open_error_ == ENXIO && !is_out_of_patience(began, kWaitForReader); append("")) {
    std::this_thread::sleep_for(20ms);
  }
  const bool is_inherited = place_.kind == OutputPlace::Kind::kDescriptor;
  if (open_error_ == ENXIO ||
      !outlet().drain(is_inherited ? std::nullopt : std::optional(kWaitForReader))) {
    throw failure(fmt::format("cannot write {}: nothing is reading it; start its reader first",
                              path_ == "-" ? "standard output" : path_));
  }
  if (open_error_ != 0) throw output_error(path_, open_error_);
  if (const int error = outlet().take_error(fd_)) throw output_error(path_, error);
}

}  // namespace lockstep
