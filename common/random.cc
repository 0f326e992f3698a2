#include "common/random.h"

#include <fmt/format.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <random>

namespace lockstep {

uint64_t random_word() {
  uint64_t word = 0;
  if (::syscall(__NR_getrandom, &word, sizeof word, 0) == sizeof word) return word;
  // Linux has had that call since 3.17.
  std::random_device device("/dev/urandom");
  return (uint64_t{device()} << 32) | device();
}

std::string random_hex(size_t digits) {
  std::string hex;
  while (hex.size() < digits) hex += fmt::format("{:016x}", random_word());
  return hex.substr(0, digits);
}

}  // namespace lockstep
