// One libFuzzer target for every parser of ours that meets a user's or a stranger's bytes. The
// first byte picks the parser. Each may refuse its input, but only as bad input.
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <set>

#include "agent/workloads/net/greeting.h"
#include "common/credentials.h"
#include "common/error.h"
#include "common/limits.h"
#include "common/nfs_url.h"
#include "common/text.h"
#include "common/units.h"
#include "controller/fleet/host_list.h"
#include "controller/fleet/host_selector.h"
#include "controller/fleet/node_set.h"
#include "controller/frontends/fio/block_sizes.h"
#include "controller/frontends/fio/job_list.h"
#include "controller/frontends/iozone/request.h"
#include "controller/frontends/plan_file/plan_file.h"
#include "controller/model/doubts.h"
#include "controller/model/shapes.h"
#include "controller/run/expand_plan.h"
#include "controller/run/run_plan.h"
#include "controller/service/recurrence.h"
#include "controller/storage/latency_search.h"
#include "controller/store/labels.h"
#include "controller/store/read_result.h"

namespace lockstep {
namespace {

void insist(bool holds) {
  if (!holds) std::abort();
}

void check_fuzzed_hosts(const std::vector<HostSpec>& hosts) {
  insist(!hosts.empty() && hosts.size() <= kMaxHosts);
  std::set<std::pair<std::string, uint16_t>> agents;
  for (const HostSpec& host : hosts) {
    insist(!host.address.host.starts_with('-') && !host.login.starts_with('-'));
    insist(host.name.find_first_of(" \t\n'\"`$;&|<>(){}\\*?") == std::string::npos);
    insist(parse_address(host.address.with_port()).host == host.address.host);
    insist(agents.emplace(host.address.with_port(), host.ssh_port.value_or(22)).second);
  }
}

void check_fuzzed_rate(const Rate& rate) {
  insist(std::isfinite(rate.bytes_per_s + rate.ops_per_s));
  insist(rate.bytes_per_s >= 0 && rate.ops_per_s >= 0);
}

void check_fuzzed_greeting(std::string_view bytes) {
  const std::string token = "0123456789abcdefghijklmnopqrstuv";
  if (const auto greeting = parse_greeting(bytes, token)) {
    const GreetingBytes written = write_greeting(*greeting, token);
    insist(std::string_view(written.data(), written.size()) == bytes);
  }
}

void check_fuzzed_job(std::string_view text) {
  // That would open whichever file the fuzzer names.
  if (text.find("include") != std::string_view::npos) return;
  fio::Job job;
  for (const fio::Section& section : fio::parse_job_text(text, "job")) {
    for (const fio::Setting& setting : section.settings) job.settings.apply(setting);
  }
  job.settings.check();
  insist(job.settings.time("runtime") >= 0ns && fio::percentiles_of(job).back() <= 100);
  const fio::BlockSizes sizes = fio::block_sizes(job.settings, fio::kWrite);
  insist(sizes.least() > 0 && std::isfinite(sizes.mean()));
}

// The first byte picks the kind of option.
void check_fuzzed_option(std::string_view text) {
  if (text.empty()) return;
  const auto kinds = static_cast<uint8_t>(Option::Kind::kNumbers) + 1;
  const Options options = {
      {.name = "x",
       .kind = static_cast<Option::Kind>(static_cast<uint8_t>(text[0]) % kinds),
       .choices = {"auto"},
       .least = 0,
       .most = 1 << 16,
       .sweeps = true}};
  Settings settings(options);
  settings.set("x", text.substr(1));
  try {
    doubts_about({settings});
    // What was read reads the same again.
    const std::vector<std::string> values = settings.values("x");
    if (values.empty() || values.size() > 100) return;
    settings.set("x", join(values, ","));
    insist(settings.values("x") == values);
  } catch (const Error&) {
    insist(false);
  }
}

void check_fuzzed_groups(std::string_view text) {
  const HostFileUse use{.groups = "@a",
                        .find_agents = [](const std::vector<Address>& asked) { return asked; }};
  check_fuzzed_hosts(parse_host_file(text, "file", use).hosts);
}

// The first line is the flags, and the rest is the file F, which is all that they may name.
std::vector<std::string> fuzzed_command_line(std::string_view text) {
  const std::string_view flags = text.substr(0, text.find('\n'));
  if (flags.find_first_of(std::string_view("/\0", 2)) != std::string_view::npos) {
    throw bad_input("no paths");
  }
  std::ofstream("F", std::ios::binary) << text.substr(flags.size());
  return split(flags, ' ');
}

void feed_fio(std::string_view text) {
  if (text.find("include") != std::string_view::npos) return;
  const fio::Invocation call = fio::read_command_line(fuzzed_command_line(text), run_options());
  if (std::ranges::count(call.job_files, "-", &fio::JobSource::path) == 0) fio::list_jobs(call);
}

const FleetSpec& fuzzed_fleet() {
  static const FleetSpec kFleet{.hosts =
                                    parse_host_file("n[1-2] rack=a\nn[3-4] rack=b", "file").hosts};
  return kFleet;
}

// With a fleet given, the plan's own hosts are never looked at.
void feed_plan(std::string_view text) {
  static const Options kOptions = run_options();
  Settings flags(kOptions);
  flags.arguments = {"plan"};
  const PlanFile file = read_plan_text(text, flags);
  expand_plan(file.spec, file.origins, &fuzzed_fleet());
}

void check_fuzzed_selection(std::string_view text) {
  const std::vector<size_t> chosen = select_hosts(fuzzed_fleet().hosts, text);
  insist(!chosen.empty() && std::ranges::max(chosen) < fuzzed_fleet().hosts.size());
}

void check_fuzzed_mix(std::string_view text) {
  const std::vector<pb::WeightedSize> mix = parse_size_mix(text);
  insist(!mix.empty() && std::isfinite(mean_size(mix)));
}

void feed_word_parser(char parser, std::string_view text) {
  const WallTime today(24h * 20'000);
  if (parser == 's') parse_size(text);
  if (parser == 'd') insist(parse_duration(text) >= 0ns);
  if (parser == 'r') check_fuzzed_rate(parse_rate(text));
  if (parser == 'o') check_fuzzed_option(text);
  if (parser == 'u') parse_nfs_url(std::string(text));
  if (parser == 'm') check_fuzzed_mix(text);
  if (parser == 'z') parse_skew(text);
  if (parser == 'L') insist(parse_latency_limit(text).most > 0ns);
  if (parser == 'b') parse_labels(text);
  if (parser == 'n') check_fuzzed_selection(text);
  if (parser == 'w') insist(next_turn(std::string(text), today) > today);
}

void feed_parser(char parser, std::string_view text) {
  feed_word_parser(parser, text);
  if (parser == 'l') check_fuzzed_hosts(parse_host_list(text));
  if (parser == 'f') check_fuzzed_hosts(parse_host_file(text, "file").hosts);
  if (parser == 'G') check_fuzzed_groups(text);
  if (parser == 'J') check_fuzzed_job(text);
  if (parser == 'F') feed_fio(text);
  if (parser == 'p') feed_plan(text);
  if (parser == 'j') parse_result("file", text);
  if (parser == 'i') iozone::parse_request(fuzzed_command_line(text));
  if (parser == 'k') parse_credentials(text, Role::kAgent, "file");
  if (parser == 'g') check_fuzzed_greeting(text);
}

}  // namespace

// No input may start ClusterShell's nodeset, or send a query to the resolver.
std::vector<std::string> expand_node_set(const std::string& /*expression*/) {
  throw bad_input("no groups");
}
extern "C" int __wrap_getaddrinfo() { throw bad_input("no names"); }

}  // namespace lockstep

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer fixes the name.
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  try {
    if (size > 0) lockstep::feed_parser(data[0], {data + 1, size - 1});
  } catch (const lockstep::Error& error) {
    lockstep::insist(error.status() == lockstep::ExitStatus::kBadInput);
  }
  return 0;
}
