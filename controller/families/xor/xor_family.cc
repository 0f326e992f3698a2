#include "controller/families/xor/xor_family.h"

#include <fmt/format.h>

#include <filesystem>

#include "common/console.h"
#include "common/target.h"
#include "controller/analysis/measure.h"
#include "controller/session/session.h"
#include "proto/xor.pb.h"

namespace lockstep {
namespace {

void run_xor_step(Session& session, const std::string& path) {
  pb::XorJob job;
  job.set_path(path);
  Group phase{.test = "xor.read", .stonewall = false};
  for (const size_t host : session.live_hosts()) phase.jobs.push_back({host, pack(job)});
  const GroupRecord record = session.run(phase);
  if (record.hosts.empty()) return;

  const auto first = unpack<pb::XorDetail>(record.hosts[0].record.detail());
  for (const HostRecord& host : record.hosts) {
    const auto own = unpack<pb::XorDetail>(host.record.detail());
    if (own.checksum() == first.checksum() && own.size() == first.size()) continue;
    throw failure(
        fmt::format("{} gives {:08x} for {} bytes here, but {:08x} for {} on {}; check that "
                    "the hosts see the same file",
                    path, own.checksum(), own.size(), first.checksum(), first.size(),
                    record.hosts[0].name))
        .on_host(host.name);
  }
  phase.params.set("size", first.size()).set("clients", record.hosts.size());
  // The answer is known only when the last worker ends.
  pb::Measurement measurement = measure(phase, record, {.overall_headline = true});
  measurement.set_working_set(static_cast<double>(first.size()));
  (*measurement.mutable_method())["xor"] = fmt::format("{:08x}", first.checksum());
  session.publish(measurement);
}

std::string conclude_xor(const pb::Result& result) {
  // A phase that failed leaves a measurement with no answer.
  if (result.results().empty() || !result.results(0).method().contains("xor")) return "";
  const pb::Measurement& read = result.results(0);
  const auto& method = read.method();
  if (read.has_value()) {
    print_err(fmt::format("{} in {}: {} ({} cached; {}; threads: {}; {})\n",
                          format_bytes(read.bytes()), format_ns(read.window_s() * 1e9),
                          format_value(read.value(), read.unit()), method.at("cached"),
                          method.at("read_by"), method.at("threads"), method.at("vectors")));
  }
  return method.at("xor") + "\n";
}

std::string absolute_xor_file(const std::string& name) {
  if (name.empty() || name == "-" || !kind_of(name).is_mounted) {
    throw bad_input(
        fmt::format("xor cannot read '{}'; name a file on a mounted file system", name));
  }
  return std::filesystem::absolute(name);
}

Plan make_xor_plan(const Settings& settings, const std::vector<HostSpec>& /*hosts*/) {
  return {{.tests = {{"xor.read"}}, .run = [path = settings.arguments[0]](Session& session) {
             run_xor_step(session, path);
           }}};
}

}  // namespace

Family xor_family() {
  return {.name = "xor",
          .summary = "The XOR of a file's 32-bit words, as fast as the file can be read",
          .examples = {"lockstep xor /bin/sh"},
          .least_targets = 1,
          .most_targets = 1,
          .make_plan = make_xor_plan,
          .summarise = conclude_xor,
          .resolve_target = absolute_xor_file,
          .target_word = "FILE"};
}

}  // namespace lockstep
