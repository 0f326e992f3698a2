#include "common/console.h"

#include <cstdio>

namespace lockstep {

void print_out(const std::string& text) {
  std::fputs(text.c_str(), stdout);
  std::fflush(stdout);
}

void print_err(const std::string& text) { std::fputs(text.c_str(), stderr); }

}  // namespace lockstep
