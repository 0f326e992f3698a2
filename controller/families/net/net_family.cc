#include "controller/families/net/net_family.h"

#include <set>

#include "common/limits.h"
#include "controller/families/net/net_step.h"
#include "controller/families/net/rails.h"
#include "controller/model/common_options.h"

namespace lockstep {
namespace {

Options rdma_options() {
  using Kind = Option::Kind;
  return {
      {.name = "verb",
       .kind = Kind::kChoice,
       .group = "RDMA",
       .help = "The operation",
       .fallback = "write",
       .choices = {"write", "read", "send"},
       .sweeps = true},
      {.name = "queue-pairs",
       .kind = Kind::kCount,
       .group = "RDMA",
       .help = "Reliable connections in each stream",
       .fallback = "1",
       .most = 1024,
       .sweeps = true},
      {.name = "depth",
       .kind = Kind::kCount,
       .group = "RDMA",
       .help = "Operations in flight on each queue pair",
       .fallback = "128",
       .most = 16384,
       .sweeps = true},
      {.name = "rdma-device",
       .group = "RDMA",
       .help = "Only these adapters or ports: mlx5_0,mlx5_1:2 (default: all, rail by rail)",
       .placeholder = "NAME",
       .reach = Option::Reach::kHosts},
      {.name = "rdma-gid",
       .kind = Kind::kCount,
       .group = "RDMA",
       .help = "The GID's index (default: each host finds its RoCE v2 address)",
       .least = 0,
       .most = 255},
  };
}

Options net_options() {
  using Kind = Option::Kind;
  Option duration = duration_option("");
  duration.help =
      "Each round's length (default: 3s for bandwidth, 1h for watch, otherwise 0.1s to 1s)";
  Option rate = rate_option();
  rate.help = "Offer this much on each stream: 50m, 200mbit, 5000iops";
  return Options{
             tests_option({"rtt", "bandwidth", "connect", "mtu", "watch"}, "rtt,bandwidth"),
             {"protocol",
              Kind::kChoice,
              "Work",
              "What to send",
              "tcp",
              {"tcp", "udp", "icmp", "rdma"}},
             {"pattern",
              Kind::kChoice,
              "Work",
              "Who sends to whom; incast and fanout centre on the first host",
              "mesh",
              {"mesh", "ring", "incast", "fanout", "bisect", "all-to-all"}},
             {"sample", Kind::kCount, "Work",
              "Pair each host of a mesh or all-to-all with only N others"},
             clients_option(),
             {.name = "streams",
              .kind = Kind::kCount,
              .group = "Work",
              .help = "Flows for each pair",
              .fallback = "1",
              .most = kMaxThreads,
              .sweeps = true},
             {.name = "block",
              .kind = Kind::kSize,
              .group = "Work",
              .help = "Bytes in each send (default: 64 for rtt, 1m for TCP, 1400 for UDP, 64k for "
                      "RDMA)",
              .most = kMaxBlockBytes,
              .sweeps = true},
             {"both-ways", Kind::kFlag, "Work", "Each pair sends in both directions at once"},
             {"load", Kind::kFlag, "Work", "Measure rtt and connect while streams fill the path"},
             {.name = "margin",
              .kind = Kind::kPercent,
              .group = "Work",
              .help = "A pair is slow this far below the upper quartile (default: 25, or 50 for "
                      "latency)",
              .most = 99},
             duration,
             warmup_option(),
             rate,
             repeat_option(),
             {.name = "network",
              .group = "Sockets",
              .help = "Test this interface or subnet: eth1, 10.1.0.0/16, fd00::/8",
              .placeholder = "NETWORK",
              .reach = Option::Reach::kHosts},
             {.name = "data-ports",
              .group = "Sockets",
              .help = "Each agent takes the first free port of these, for TCP and UDP",
              .fallback = "7441-7696",
              .placeholder = "FIRST-LAST",
              .reach = Option::Reach::kHosts},
             {"poll", Kind::kFlag, "Sockets",
              "Busy-poll instead of sleeping; each end needs a CPU"},
             {.name = "buffer",
              .kind = Kind::kSize,
              .group = "Sockets",
              .help = "Send and receive buffer of each socket (default: the kernel tunes it)",
              .least = 4 * kKiB,
              .most = 512 * kMiB,
              .sweeps = true},
             {.name = "congestion",
              .group = "Sockets",
              .help = "TCP congestion control: cubic, bbr",
              .placeholder = "NAME",
              .reach = Option::Reach::kHosts},
             {"no-zerocopy", Kind::kFlag, "Sockets", "Plain send and recv for TCP streams"},
             {"no-offload", Kind::kFlag, "Sockets", "No UDP segmentation or receive offload"},
         } +
         rdma_options();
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
      plan.push_back(
          {.tests = {{"net." + name, test.unit(), name != "mtu"}},
           .params = test.params,
           .preflight =
               [test](Session& session) {
                 if (test.is_rdma()) check_rails(session, test);
               },
           .run = [test, point](Session& session) { run_net_step(session, test, point); }});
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

Family net_family() {
  return {.name = "net",
          .summary = "Round-trip time and bandwidth between hosts, with any slow link named",
          .examples = {"lockstep net --hostfile hosts --key keys/controller.pem",
                       "lockstep net --hosts a,b --insecure --protocol udp --rate 500mbit",
                       "lockstep net --hostfile hosts --launch ssh --protocol rdma --verb read",
                       "lockstep net --local 4 --tests bandwidth --pattern incast"},
          .options = net_options(),
          .usual_options = "tests protocol pattern streams block both-ways load duration network",
          .default_local_agents = 2,
          .make_plan = make_net_plan};
}

}  // namespace lockstep
