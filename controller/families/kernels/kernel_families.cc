#include "controller/families/kernels/kernel_families.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "common/limits.h"
#include "controller/families/kernels/kernel_step.h"
#include "controller/model/common_options.h"

namespace lockstep {
namespace {

// What the three families share.
Options kernel_options(const std::string& family, const std::string& default_tests) {
  using enum Option::Kind;
  std::vector<std::string> names;
  std::vector<std::string> cases;
  for (const KernelTest& test : kernel_tests()) {
    if (test.family != family) continue;
    names.push_back(test.name);
    for (const std::string& name : test.cases) {
      if (std::ranges::count(cases, name) == 0) cases.push_back(name);
    }
  }
  Option threads = threads_option("");
  threads.help += " (default: one a core for a rate, 1 for a time)";
  Option duration = duration_option("");
  duration.help += " (default: 1s for a rate, 200ms for a time)";
  return {tests_option(names, default_tests),
          {"case", kChoices, "Work", "Only these cases of the tests", "", cases},
          clients_option(),
          threads,
          Option::numbers("cpus", "Pin the workers to these CPUs, in turn: 0-3,8", 65535)
              .in("Placement"),
          duration,
          warmup_option(),
          repeat_option(),
          no_stonewall_option()};
}

Option vector_option() {
  return Option::text("vector", "TARGET", "Use these vector instructions, not the best: avx2, sse4",
                      Option::Reach::kHosts);
}

Options memory_options() {
  using enum Option::Kind;
  return {
      Option::size("size",
                   "Bytes for each worker, all arrays together; auto is far beyond the caches",
                   kMaxFileBytes, 4 * kKiB)
          .or_word("auto")
          .swept(),
      Option::size("total-size", "Bytes for all workers together, in place of --size",
                   kMaxFileBytes, 4 * kKiB)
          .not_with("size", "both set the working set")
          .swept(),
      Option::size(
          "block",
          "Bytes in each operation (default: 1m in order, 64 at random); it makes copy use memcpy",
          kMaxBlockBytes, 8)
          .swept(),
      Option::choice("stores", "Write around the caches; auto does so for arrays beyond them",
                     {"auto", "streaming", "cached"})
          .by_default("auto"),
      Option::text("dir", "DIR", "Also time major faults, on a file in this directory",
                   Option::Reach::kHosts),
      Option::count("memory-node", "Take memory from this NUMA node, not each worker's own", 65535,
                    0)
          .swept()
          .in("Placement"),
      vector_option()};
}

// The cases to run; one with no name for a test that has none.
std::vector<std::string> chosen_cases(const KernelTest& test, const Settings& settings) {
  const std::vector<std::string> asked = settings.values("case");
  if (test.cases.empty()) {
    return asked.empty() || settings.given("tests") ? std::vector<std::string>{""}
                                                    : std::vector<std::string>{};
  }
  std::vector<std::string> cases = test.cases;
  std::erase_if(cases, [&](const std::string& name) {
    if (!asked.empty()) return std::ranges::count(asked, name) == 0;
    return name == "major" && !settings.given("dir");
  });
  return cases;
}

void check_memory_settings(const Settings& settings) {
  for (const uint64_t block : settings.numbers("block")) {
    if (block % 8 == 0) continue;
    throw bad_input(fmt::format("--block {} is not whole words; give a multiple of 8", block));
  }
  if (std::ranges::count(settings.values("case"), "major") > 0 && !settings.given("dir")) {
    throw bad_input("major faults need a file; give --dir a directory on a disk");
  }
}

// An option that none of the chosen tests takes would be ignored in silence.
void refuse_unused_options(const Settings& settings, const std::vector<KernelChoice>& choices) {
  for (const std::string& name : settings.values("case")) {
    if (std::ranges::count(choices, name, &KernelChoice::variant) > 0) continue;
    throw bad_input(
        fmt::format("none of these tests has the case {}; add its test to --tests", name));
  }
  for (const char* option : {"block", "order", "dir"}) {
    const auto takes = [&](const KernelChoice& choice) { return choice.takes(option); };
    if (!settings.given(option) || std::ranges::any_of(choices, takes)) continue;
    throw bad_input(
        fmt::format("none of these tests takes --{}; drop it or change --tests", option));
  }
}

Plan make_kernel_plan(const std::string& family, const Settings& settings, size_t hosts) {
  if (family == "mem") check_memory_settings(settings);
  std::vector<KernelChoice> choices;
  std::set<std::string> seen;
  const std::vector<Settings> points = settings.sweep();
  for (const std::string& name : settings.values("tests")) {
    KernelTest test =
        *std::ranges::find(kernel_tests(), family + "." + name, &KernelTest::full_name);
    if (name == "copy" && settings.given("block")) test.kind = KernelTest::Kind::kBlocks;
    for (const std::string& variant : chosen_cases(test, settings)) {
      for (const Settings& point : points) {
        KernelChoice choice{test, variant, point, client_count(point, hosts)};
        // A sweep of an option that this test doesn't take runs it once.
        if (seen.insert(choice.key()).second) choices.push_back(std::move(choice));
      }
    }
  }
  refuse_unused_options(settings, choices);
  return make_kernel_steps(choices);
}

}  // namespace

Family mem_family() {
  return {.name = "mem",
          .summary = "Memory bandwidth and latency, caches and page faults",
          .examples = {"lockstep mem", "lockstep mem --tests read,randread --block 8..64m",
                       "lockstep mem --tests triad --threads 1..16 --hostfile nodes --launch ssh"},
          .options = kernel_options("mem", "copy,scale,add,triad,caches,faults") + memory_options(),
          .directory_options = {"dir"},
          .make_plan = [](const Settings& settings, const std::vector<HostSpec>& hosts) {
            return make_kernel_plan("mem", settings, hosts.size());
          }};
}

Family cpu_family() {
  const Option order =
      Option::count("order", "Rows of linpack's matrix (default: about 2 s of work)", 2'000'000, 2)
          .swept();
  return {
      .name = "cpu",
      .summary = "Floating-point and integer rates, and LINPACK",
      .examples = {"lockstep cpu", "lockstep cpu --tests flops --case f64 --threads 1..16"},
      .options = kernel_options("cpu", "flops,intops,linpack") + Options{order, vector_option()},
      .make_plan = [](const Settings& settings, const std::vector<HostSpec>& hosts) {
        return make_kernel_plan("cpu", settings, hosts.size());
      }};
}

Family os_family() {
  return {.name = "os",
          .summary = "The cost of timers, calls, system calls, new tasks and context switches",
          .examples = {"lockstep os", "lockstep os --tests syscall,switch --cpus 3"},
          .options = kernel_options("os", "timer,loop,call,syscall,spawn,switch"),
          .make_plan = [](const Settings& settings, const std::vector<HostSpec>& hosts) {
            return make_kernel_plan("os", settings, hosts.size());
          }};
}

}  // namespace lockstep
