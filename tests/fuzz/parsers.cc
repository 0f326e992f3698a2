// A libFuzzer target for each parser of ours that meets a user's or a stranger's bytes; the
// variable PARSER picks one. Each may refuse its input, but only as bad input.
#include <netdb.h>

#include <cmath>
#include <cstdlib>
#include <fstream>
#include <map>
#include <set>
#include <sstream>

#include "agent/targets/s3/xml.h"
#include "agent/workloads/net/greeting.h"
#include "common/credentials.h"
#include "common/error.h"
#include "common/limits.h"
#include "common/target.h"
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
#include "controller/search/latency_limit.h"
#include "controller/service/recurrence.h"
#include "controller/store/labels.h"
#include "controller/store/read_result.h"
#include "controller/trace/script.h"
#include "tests/fuzz/http_service.h"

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

void feed_trace(std::string_view text) {
  std::istringstream input{std::string(text)};
  compile_trace(input, "file", {})->for_each_part([](const pb::ScriptPart& part) {
    for (const auto& block : part.blocks()) {
      for (std::string_view rest = block.calls(); !rest.empty();) take_call(rest);
    }
  });
}

using Feed = void (*)(std::string_view);
using Text = std::string_view;

Feed parser_named(const std::string& name) {
  static constexpr WallTime kToday(24h * 20'000);
  static const std::map<std::string, Feed> kParsers = {
      {"size", [](Text text) { parse_size(text); }},
      {"duration", [](Text text) { insist(parse_duration(text) >= 0ns); }},
      {"rate", [](Text text) { check_fuzzed_rate(parse_rate(text)); }},
      {"option", check_fuzzed_option},
      {"nfs-url", [](Text text) { parse_target(std::string(text)); }},
      {"size-mix", check_fuzzed_mix},
      {"skew", [](Text text) { parse_skew(text); }},
      {"latency-limit", [](Text text) { insist(parse_latency_limit(text).most > 0ns); }},
      {"labels", [](Text text) { parse_labels(text); }},
      {"selector", check_fuzzed_selection},
      {"schedule", [](Text text) { insist(next_turn(std::string(text), kToday) > kToday); }},
      {"host-list", [](Text text) { check_fuzzed_hosts(parse_host_list(text)); }},
      {"host-file", [](Text text) { check_fuzzed_hosts(parse_host_file(text, "file").hosts); }},
      {"inventory", check_fuzzed_groups},
      {"fio-job", check_fuzzed_job},
      {"fio-flags", feed_fio},
      {"plan", feed_plan},
      {"trace", feed_trace},
      {"strace", feed_trace},
      {"iolog", feed_trace},
      {"s3-answer", [](Text text) { parse_xml(std::string(text)); }},
      {"result", [](Text text) { parse_result("file", text); }},
      {"iozone", [](Text text) { iozone::parse_request(fuzzed_command_line(text)); }},
      {"key", [](Text text) { parse_credentials(text, KeyRole::kAgent, "file"); }},
      {"greeting", check_fuzzed_greeting},
      {"http", [](Text text) { insist(!http_reply_to(text).starts_with("HTTP/1.1 5")); }}};
  return kParsers.at(name);
}

}  // namespace

// No input may start ClusterShell's nodeset, or send a query to the resolver.
std::vector<std::string> expand_node_set(const std::string& /*expression*/) {
  throw bad_input("no groups");
}
extern "C" decltype(getaddrinfo) __real_getaddrinfo;
extern "C" int __wrap_getaddrinfo(const char* name, const char* port, const addrinfo* hints,
                                  addrinfo** found) {
  if (std::string_view(name) != "127.0.0.1") throw bad_input("no names");
  return __real_getaddrinfo(name, port, hints, found);
}

}  // namespace lockstep

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer fixes the name.
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  static const auto kFeed = lockstep::parser_named(std::getenv("PARSER"));
  try {
    kFeed({data, size});
  } catch (const lockstep::Error& error) {
    lockstep::insist(error.status() == lockstep::ExitStatus::kBadInput);
  }
  return 0;
}
