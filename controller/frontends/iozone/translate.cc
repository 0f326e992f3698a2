#include "controller/frontends/iozone/translate.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sched.h>

#include <algorithm>

#include <filesystem>
#include "common/error.h"
#include "common/text.h"
#include "controller/fleet/host_list.h"
#include "controller/frontends/iozone/grid.h"
#include "controller/frontends/iozone/passes.h"
#include "controller/frontends/iozone/places.h"
#include "controller/storage/file_names.h"

namespace lockstep::iozone {
namespace {

using TestOptions = google::protobuf::Map<std::string, std::string>;

// The CPUs that this process may use, beginning with the given one of them.
std::vector<uint32_t> cpus_from(uint64_t first) {
  cpu_set_t usable;
  checked(::sched_getaffinity(0, sizeof usable, &usable), "list the CPUs");
  std::vector<uint32_t> cpus;
  for (uint32_t cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &usable)) cpus.push_back(cpu);
  }
  std::ranges::rotate(cpus, cpus.begin() + static_cast<ptrdiff_t>(first % cpus.size()));
  return cpus;
}

void translate_grid(const Request& request, TestOptions& options) {
  std::vector<std::string_view> passes;
  for (const Pass* pass : selected_passes(request)) {
    if (!is_skipped(request, *pass)) passes.push_back(pass->name);
  }
  options["tests"] = fmt::format("{}", fmt::join(passes, ","));
  const GridAxes axes = axes_of(request);
  options["size"] = fmt::format("{}k", fmt::join(axes.file_kib, "k,"));
  options["block"] = fmt::format("{}k", fmt::join(axes.record_kib, "k,"));
  if (request.throughput()) options["threads"] = fmt::format("{}", fmt::join(axes.workers, ","));
  if (axes.splits_size) options["split-size"] = "true";
  if (axes.crosses_over) options["crossover"] = "true";
}

void translate_flags(const Request& request, TestOptions& options) {
  struct Twin {
    const char* flag;
    const char* option;
    std::string value = "true";
  };
  const auto number = [](uint64_t value) { return std::to_string(value); };
  // Of two for one option, the later wins. Linux has no O_RSYNC apart from O_SYNC.
  const std::vector<Twin> twins = {
      {"I", "direct"},
      {"o", "sync"},
      {"+r", "sync"},
      {"+D", "dsync"},
      {"c", "close"},
      {"D", "msync", "async"},
      {"G", "msync", "sync"},
      {"W", "lock", "file"},
      {"+l", "lock", "record"},
      {"+d", "verify"},
      {"V", "verify"},
      {"w", "leave-files"},
      {"+E", "leave-files"},
      {"+N", "no-truncate"},
      {"x", "no-stonewall"},
      {"p", "purge-cpu-cache"},
      {"K", "disturb"},
      {"Q", "trace"},
      {"+B", "sequential-mix"},
      {"U", "remount", request.mount_point},
      {"j", "stride", number(request.stride)},
      {"+K", "readers", number(request.readers)},
      {"+p", "reader-percent", number(request.reader_percent)},
      {"+w", "duplicates", number(request.duplicate_percent)},
      {"+y", "duplicates-everywhere", number(request.duplicate_everywhere_percent)},
      {"+C", "duplicates-in-file", number(request.duplicate_in_file_percent)},
      {"+O", "rate", number(request.ops_per_s) + "iops"},
      {"+q", "pause", number(request.pause_s) + "s"},
      {"J", "busy", number(request.think.count()) + "ns"}};
  for (const Twin& twin : twins) {
    if (request.has(twin.flag)) options[twin.option] = twin.value;
  }
  if (!request.has("e")) options["no-flush"] = "true";
  if (request.uses_mmap()) options["engine"] = "mmap";
  if (request.uses_aio()) {
    options["engine"] = "posixaio";
    options["depth"] = number(request.depth);
  }
  if (request.has("P") && !request.cluster()) {
    options["cpus"] = fmt::format("{}", fmt::join(cpus_from(request.first_cpu), ","));
  }
}

}  // namespace

pb::PlanSpec plan_of(const Request& request) {
  pb::PlanSpec plan;
  pb::TestSpec& test = *plan.add_tests();
  test.set_family("iozone");
  translate_grid(request, *test.mutable_options());
  translate_flags(request, *test.mutable_options());
  std::vector<size_t> host_numbers;
  for (const FileSpot& place : places_of(request)) {
    test.add_targets(place.path());
    host_numbers.push_back(place.host + 1);
  }
  if (!request.cluster()) return plan;

  (*test.mutable_options())["target-hosts"] = fmt::format("{}", fmt::join(host_numbers, ","));
  std::vector<std::string> hosts;
  std::vector<std::string> agents;
  for (const Client& client : request.clients) {
    if (std::ranges::count(hosts, client.host) > 0) continue;
    if (parse_host_list(client.host).size() != 1)
      throw bad_input(client.host + " is several hosts; give each its own line");
    hosts.push_back(client.host);
    // Any other program is IOzone itself.
    std::filesystem::path program = client.program;
    const bool is_ours = program.filename() == "lockstep" || program.filename() == "lockstep-agent";
    agents.push_back(
        is_ours ? literal_file_name(program.replace_filename("lockstep-agent").string()) : "-");
  }
  (*test.mutable_options())["agents"] = join(agents, ":");
  const char* rsh = std::getenv("RSH");
  plan.mutable_options()->insert({{"launch", "ssh"},
                                  {"hosts", join(hosts, ",")},
                                  {"ssh-command", rsh != nullptr && *rsh != 0 ? rsh : "ssh"}});
  return plan;
}

}  // namespace lockstep::iozone
