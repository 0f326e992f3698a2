#pragma once

#include <cstddef>
#include <span>

#ifdef __x86_64__
#include <emmintrin.h>
#endif

#include "common/error.h"

namespace lockstep {

// Drops the bytes from every level of the CPU's caches.
inline void purge_from_cpu_cache([[maybe_unused]] std::span<const std::byte> bytes) {
  [[maybe_unused]] constexpr size_t kLineBytes = 64;
#if defined(__x86_64__)
  for (size_t at = 0; at < bytes.size(); at += kLineBytes) _mm_clflush(&bytes[at]);
  _mm_mfence();
#elif defined(__aarch64__)
  for (size_t at = 0; at < bytes.size(); at += kLineBytes) {
    asm volatile("dc civac, %0" : : "r"(&bytes[at]) : "memory");
  }
  asm volatile("dsb ish" : : : "memory");
#else
  throw bad_input("this architecture can't purge the CPU cache; drop that option");
#endif
}

}  // namespace lockstep
