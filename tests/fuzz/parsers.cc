// One libFuzzer target for every parser of ours that meets a user's or a stranger's bytes. The
// first byte picks the parser. Each may refuse its input, but only as bad input.
#include <cmath>
#include <cstdlib>
#include <set>

#include "agent/workloads/net/greeting.h"
#include "common/error.h"
#include "common/limits.h"
#include "common/text.h"
#include "common/units.h"
#include "controller/fleet/host_list.h"
#include "controller/frontends/fio/block_sizes.h"

namespace lockstep {
namespace {

void insist(bool holds) {
  if (!holds) std::abort();
}

void check_fuzzed_hosts(const std::vector<HostSpec>& hosts) {
  insist(!hosts.empty() && hosts.size() <= kMaxHosts);
  std::set<std::string> agents;
  for (const HostSpec& host : hosts) {
    insist(!host.address.host.starts_with('-') && !host.login.starts_with('-'));
    insist(host.name.find_first_of(" \t\n'\"`$;&|<>(){}\\*?") == std::string::npos);
    insist(parse_address(host.address.with_port()).host == host.address.host);
    insist(agents.insert(host.address.with_port()).second);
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

void feed_parser(char parser, std::string_view text) {
  // A dns: entry would send queries to the resolver.
  if (lower_case(text).find("dns") != std::string::npos) return;
  if (parser == 's') parse_size(text);
  if (parser == 'd') insist(parse_duration(text) >= 0ns);
  if (parser == 'r') check_fuzzed_rate(parse_rate(text));
  if (parser == 'l') check_fuzzed_hosts(parse_host_list(text));
  if (parser == 'f') check_fuzzed_hosts(parse_host_file(text, "file").hosts);
  if (parser == 'j') check_fuzzed_job(text);
  if (parser == 'g') check_fuzzed_greeting(text);
}

}  // namespace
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
