#include "common/random.h"

#include <fmt/format.h>
#include <sys/random.h>

#include "common/error.h"

namespace lockstep {

uint64_t random_word() {
  uint64_t word = 0;
  checked(::getrandom(&word, sizeof word, 0), "get random bytes");
  return word;
}

std::string random_hex(size_t digits) {
  std::string hex;
  while (hex.size() < digits) hex += fmt::format("{:016x}", random_word());
  return hex.substr(0, digits);
}

}  // namespace lockstep
