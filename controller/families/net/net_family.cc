#include "controller/families/net/net_family.h"

#include <set>

#include "common/limits.h"
#include "controller/families/net/net_step.h"
#include "controller/families/net/rails.h"
#include "controller/model/common_options.h"
#include "controller/search/search.h"
#include "controller/session/session.h"

namespace lockstep {
namespace {

Options rdma_options() {
  Options options = {
      Option::choice("verb", "The operation", {"write", "read", "send"})
          .by_default("write")
          .swept(),
      Option::count("queue-pairs", "Reliable connections in each stream", 1024)
          .by_default("1")
          .swept(),
      Option::count("depth", "Operations in flight on each queue pair", 16384)
          .by_default("128")
          .swept(),
      Option::text("rdma-device", "NAME",
                   "Only these adapters or ports: mlx5_0,mlx5_1:2 (default: all, rail by rail)",
                   Option::Reach::kHosts),
      Option::count("rdma-gid", "The GID's index (default: each host finds its RoCE v2 address)",
                    255, 0),
      Option::count("service-level", "InfiniBand's service level, or RoCE's VLAN priority", 15, 0),
      Option::count("traffic-class",
                    "The traffic class; on RoCE, four times the DSCP of the lossless queue", 255,
                    0),
      Option::words("pkey", "HEX", "The partition (default: one in which each pair can talk)")};
  for (Option& option : options) option.prerequisites = "protocol=rdma";
  return grouped("RDMA", options);
}

Options net_options() {
  Option duration = duration_option("");
  duration.help =
      "Each round's length (default: 3s for bandwidth, 1h for watch, otherwise 0.1s to 1s)";
  Option rate = rate_option();
  rate.help = "Offer this much on each stream: 50m, 200mbit, 5000iops";
  return Options{
             tests_option({"rtt", "bandwidth", "connect", "mtu", "watch"}, "rtt,bandwidth"),
             Option::choice("protocol", "What to send", {"tcp", "udp", "icmp", "rdma"})
                 .by_default("tcp"),
             Option::choice("pattern",
                            "Who sends to whom; incast and fanout centre on the first host",
                            {"mesh", "ring", "incast", "fanout", "bisect", "all-to-all"})
                 .by_default("mesh"),
             Option::count("sample", "Pair each host of a mesh or all-to-all with only N others"),
             clients_option(),
             Option::count("streams", "Flows for each pair", kMaxThreads).by_default("1").swept(),
             Option::size(
                 "block",
                 "Bytes in each send (default: 64 for rtt, 1m for TCP, 1400 for UDP, 64k for "
                 "RDMA)",
                 kMaxBlockBytes)
                 .swept(),
             Option::flag("both-ways", "Each pair sends in both directions at once"),
             Option::flag("load", "Measure rtt and connect while streams fill the path"),
             Option::flag("probe-bandwidth", "In a watch, each host also times 512 KiB a second")
                 .only_with("tests=watch"),
             Option::percent(
                 "margin",
                 "A pair is slow this far below the upper quartile (default: 25, or 50 for "
                 "latency)",
                 1, 99),
             duration,
             warmup_option(),
             rate,
             repeat_option()} +
         why_search().options +
         grouped(
             "Sockets",
             {Option::text("network", "NETWORK",
                           "Test this interface or subnet: eth1, 10.1.0.0/16, fd00::/8",
                           Option::Reach::kHosts),
              Option::text("data-ports", "FIRST-LAST",
                           "Each agent takes the first free port of these, for TCP and UDP",
                           Option::Reach::kHosts)
                  .by_default("7441-7696"),
              Option::flag("poll", "Busy-poll instead of sleeping; each end needs a CPU"),
              Option::size("buffer",
                           "Send and receive buffer of each socket (default: the kernel tunes it)",
                           512 * kMiB, 4 * kKiB)
                  .or_word("auto")
                  .swept(),
              Option::text("congestion", "NAME", "TCP congestion control: cubic, bbr",
                           Option::Reach::kHosts),
              Option::flag("no-zerocopy", "Plain send and recv for TCP streams"),
              Option::flag("no-offload", "No UDP segmentation or receive offload")}) +
         rdma_options();
}

Step step_of(const std::string& name, const Settings& point, size_t hosts) {
  return {.run = [test = make_net_test(name, point, hosts), point](Session& session) {
    run_net_step(session, test, point);
  }};
}

// The search's trials are this test again, with other settings.
void run_and_ask_why(Session& session, const NetTest& test, const Settings& point) {
  constexpr size_t kMostHostsInAWholeMesh = 3;
  const auto first = static_cast<size_t>(session.result().results_size());
  run_net_step(session, test, point);
  const size_t hosts = session.hosts().size();
  const Trials trials{
      .run =
          [&](const Trial& trial) {
            if (trial.role == Role::kMeasured) {
              const auto& all = session.result().results();
              return Figures(all.begin() + static_cast<int>(first), all.end());
            }
            Settings brief = trial.settings;
            brief.set("repeat", "1");
            if (test.pattern == "mesh" && test.clients > kMostHostsInAWholeMesh)
              brief.set("sample", "1");
            return session.rehearse(step_of(test.name, brief, hosts), session.live_hosts(),
                                    trial.purpose + ":");
          },
      .inspect =
          [&](const Trial& trial) {
            return SetFacts{.hosts = make_net_test(test.name, trial.settings, hosts).clients};
          },
      .result = [&]() -> const pb::Result& { return session.result(); }};
  Figures figures;
  why_search().steer({.settings = point, .tests = {test.name}}, trials, figures);
  for (size_t place = 0; place < figures.size(); ++place)
    session.revise(first + place, figures[place]);
}

Plan plan_net_tests(const Settings& settings, const std::vector<HostSpec>& hosts, bool in_survey) {
  std::vector<std::string> names = settings.values("tests");
  if (!settings.given("tests") && settings.text("protocol") == "icmp") names = {"rtt"};
  Plan plan;
  // A sweep of an option that a test ignores would only repeat that test.
  std::set<std::string> planned;
  for (const std::string& name : names) {
    for (const Settings& point : settings.sweep()) {
      NetTest test = make_net_test(name, point, hosts.size());
      test.in_survey = in_survey;
      std::string key = name;
      for (const auto& [param, value] : test.params.values()) {
        key += param + value.SerializeAsString();
      }
      if (!planned.insert(key).second) continue;
      plan.push_back({.tests = {{"net." + name, test.unit(), name != "mtu"}},
                      .params = test.params,
                      .preflight =
                          [test](Session& session) {
                            if (test.is_rdma()) check_rails(session, test);
                          },
                      .run =
                          [test, point](Session& session) {
                            const bool asks_why = point.is_on("why") && test.is_bandwidth() &&
                                                  !test.is_rdma() && !session.is_muted();
                            (asks_why ? run_and_ask_why : run_net_step)(session, test, point);
                          }});
    }
  }
  return plan;
}

Plan make_net_plan(const Settings& settings, const std::vector<HostSpec>& hosts) {
  return plan_net_tests(settings, hosts, false);
}

}  // namespace

Plan make_net_survey_plan(const Settings& settings, const std::vector<HostSpec>& hosts) {
  return plan_net_tests(settings, hosts, true);
}

Step bare_network_step(size_t hosts, bool from_first) {
  static const Options kOptions = net_options();
  Settings settings(kOptions);
  settings.set("pattern", from_first ? "fanout" : "incast");
  settings.set("streams", "4");
  return step_of("bandwidth", settings, hosts);
}

Family net_family() {
  return {
      .name = "net",
      .summary = "Round-trip time and bandwidth between hosts, with any slow link named",
      .examples = {"lockstep net --hostfile hosts --key keys/controller.pem",
                   "lockstep net --hosts a,b --insecure --protocol udp --rate 500mbit",
                   "lockstep net --hostfile hosts --launch ssh --protocol rdma --verb read",
                   "lockstep net --local 4 --tests bandwidth --pattern incast"},
      .options = net_options(),
      .usual_options = "tests protocol pattern streams block both-ways load duration network why",
      .default_local_agents = 2,
      .make_plan = make_net_plan};
}

}  // namespace lockstep
