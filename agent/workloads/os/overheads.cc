// What the smallest things cost: reading a clock, a turn of a loop, a call, a system call.
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <ctime>

#include "agent/workloads/os/os_kernels.h"

namespace lockstep {
namespace {

// 0 where the architecture has none that we can read.
uint64_t read_cycle_counter() {
  uint64_t ticks = 0;
#if defined(__x86_64__)
  ticks = __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
  asm volatile("mrs %0, cntvct_el0" : "=r"(ticks));
#endif
  return ticks;
}

// Returns 1 if it got its arguments, which are all 1.
template <typename... Words>
[[gnu::noinline]] uint64_t called_with(Words... words) {
  uint64_t result = (uint64_t{1} & ... & words);
  make_opaque(result);
  return result;
}

template <size_t... kArgument>
std::unique_ptr<Task> repeat_call(const KernelSetup& setup,
                                  std::index_sequence<kArgument...> /*arguments*/) {
  // Unrolled, since the loop's cost overlaps the call's and so can't be subtracted.
  constexpr uint64_t kCallsPerRound = 8;
  return repeat_rounds(setup, kCallsPerRound, [](uint64_t rounds) {
    uint64_t one = 1;
    make_opaque(one);
    uint64_t calls = 0;
    for (uint64_t round = 0; round < rounds; ++round) {
#pragma GCC unroll 8
      for (uint64_t call = 0; call < kCallsPerRound; ++call) {
        calls += called_with((static_cast<void>(kArgument), one)...);
      }
    }
    return calls == rounds * kCallsPerRound;
  });
}

template <size_t kArguments>
std::unique_ptr<Task> choose_call(const KernelSetup& setup) {
  if (setup.job.variant() == fmt::format("{}-args", kArguments)) {
    return repeat_call(setup, std::make_index_sequence<kArguments>());
  }
  if constexpr (kArguments > 0) return choose_call<kArguments - 1>(setup);
  throw unknown_variant(setup.job);
}

// Aligned, since a loop that straddles a fetch boundary runs at half the speed.
[[gnu::noinline, gnu::aligned(64)]] bool turn_empty_loop(uint64_t rounds) {
  uint64_t turns = 0;
  for (; turns < rounds; ++turns) make_opaque(turns);
  return turns == rounds;
}

}  // namespace

bool has_cycle_counter() { return read_cycle_counter() != 0; }

std::unique_ptr<Task> make_timer_task(const KernelSetup& setup) {
  if (setup.job.variant() == "clock_gettime") {
    return repeat_operation(setup, [] {
      timespec now{};
      return ::clock_gettime(CLOCK_MONOTONIC, &now) == 0;
    });
  }
  if (setup.job.variant() != "cycle-counter" || !has_cycle_counter()) {
    throw unknown_variant(setup.job);
  }
  return repeat_operation(setup, [] { return read_cycle_counter() != 0; });
}

std::unique_ptr<Task> make_loop_task(const KernelSetup& setup) {
  return repeat_rounds(setup, 1, &turn_empty_loop);
}

std::unique_ptr<Task> make_call_task(const KernelSetup& setup) { return choose_call<7>(setup); }

std::unique_ptr<Task> make_syscall_task(const KernelSetup& setup) {
  const std::string& variant = setup.job.variant();
  if (variant == "getuid") {
    return repeat_operation(setup, [user = ::getuid()] { return ::getuid() == user; });
  }
  if (variant == "getppid") {
    return repeat_operation(setup, [parent = ::getppid()] { return ::getppid() == parent; });
  }
  if (variant == "lseek") {
    Descriptor file(checked(::memfd_create("lockstep", MFD_CLOEXEC), "make a file in memory"));
    return repeat_operation(
        setup, [own = std::move(file)] { return ::lseek(own.get(), 1, SEEK_SET) == 1; });
  }
  if (variant != "read") throw unknown_variant(setup.job);
  Descriptor zeros(checked(::open("/dev/zero", O_RDONLY | O_CLOEXEC), "open", "/dev/zero"));
  return repeat_operation(setup, [own = std::move(zeros)] {
    char byte = 1;
    return ::read(own.get(), &byte, 1) == 1 && byte == 0;
  });
}

}  // namespace lockstep
