#pragma once

#include <cerrno>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

namespace lockstep {

enum class ExitStatus : uint8_t {
  kDone = 0,
  kFailed = 1,
  kBadInput = 2,
  kCheckFailed = 3,
  kInterrupted = 130,
};

// The one error type. Its text is one line for the user: the cause, a semicolon, the remedy.
class Error : public std::runtime_error {
 public:
  Error(ExitStatus status, const std::string& message, int error_number = 0)
      : std::runtime_error(message), status_(status), error_number_(error_number) {}

  ExitStatus status() const { return status_; }
  int error_number() const { return error_number_; }
  // Empty where no one host is at fault.
  const std::string& host() const { return host_; }

  Error on_host(std::string host) const;
  Error as_bad_input() const;

 private:
  ExitStatus status_;
  int error_number_;
  std::string host_;
};

// kFailed for an exception that is not ours.
ExitStatus status_of(const std::exception& error);

// The user asked for something that cannot be done.
Error bad_input(const std::string& message);
// For an agent that is sent what the controller should have refused: "the disk job".
Error unsound_order(const std::string& what);
// The request was sound, and the run failed.
Error failure(const std::string& message);
// A read met the end of a file that should be longer. Its errno is ENODATA.
Error cut_short(const std::string& message);
// "cannot OPERATION PATH: strerror; the usual remedy for that errno".
Error os_error(std::string_view operation, std::string_view path, int error_number = errno);

// Passes on a system call's result, or throws its errno.
template <typename Result>
Result checked(Result result, std::string_view operation, std::string_view path = {}) {
  if (result < 0) throw os_error(operation, path);
  return result;
}

}  // namespace lockstep
