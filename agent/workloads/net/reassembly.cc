#include "agent/workloads/net/reassembly.h"

#include <algorithm>
#include <thread>

#include "agent/probes/kernel_text.h"
#include "common/files.h"
#include "common/text.h"

namespace lockstep {
namespace {

// From a line such as "FRAG: inuse 3 memory 4096".
double share_in_use(const std::string& counts, const std::string& limit_file) {
  const std::vector<uint64_t> limit = read_numbers(limit_file);
  for (const std::string& line : split(read_kernel_file(counts).value_or(""), '\n')) {
    if (line.starts_with("FRAG") && !limit.empty() && limit[0] > 0)
      return std::stod(split_words(line).back()) / static_cast<double>(limit[0]);
  }
  return 0;
}

}  // namespace

double reassembly_memory_share() {
  return std::max(share_in_use("/proc/net/sockstat", "/proc/sys/net/ipv4/ipfrag_high_thresh"),
                  share_in_use("/proc/net/sockstat6", "/proc/sys/net/ipv6/ip6frag_high_thresh"));
}

pb::AwaitReassembly await_reassembly(const pb::AwaitReassembly& query, RunContext& context) {
  // Fragments expire after 30 s, or 60 s for IPv6, and the kernel's timers run late.
  const Instant until = monotonic_now() + 70s;
  constexpr double kHarmlessShare = 0.5;
  while (reassembly_memory_share() > kHarmlessShare && monotonic_now() < until) {
    std::this_thread::sleep_for(100ms);
    context.show_life();
  }
  return query;
}

}  // namespace lockstep
