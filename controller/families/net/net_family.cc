#include "controller/families/net/net_family.h"

#include <fmt/format.h>

#include <set>

#include "common/limits.h"
#include "controller/families/net/net_step.h"
#include "controller/model/common_options.h"

namespace lockstep {
namespace {

constexpr uint64_t kLargestDatagram = 65507;
// Each datagram of a stream begins with its number and its time.
constexpr uint64_t kSmallestStreamDatagram = 16;
constexpr uint64_t kMostNetPairs = 4'000'000;
// Above this many hosts, a latency mesh probes both directions of a pair at once.
constexpr size_t kMostHostsProbedOneWay = 16;

Options net_options() {
  using Kind = Option::Kind;
  Option duration = duration_option("");
  duration.help = "Each round's length (default: 3s for bandwidth, otherwise 0.1s to 1s)";
  Option rate = rate_option();
  rate.help = "Offer this much on each stream: 50m, 200mbit, 5000iops";
  return {
      tests_option({"rtt", "bandwidth", "connect"}, "rtt,bandwidth"),
      {"protocol", Kind::kChoice, "Work", "What to send", "tcp", {"tcp", "udp", "icmp"}},
      {"pattern",
       Kind::kChoice,
       "Work",
       "Who sends to whom; incast and fanout centre on the first host",
       "mesh",
       {"mesh", "ring", "incast", "fanout", "bisect"}},
      {"sample", Kind::kCount, "Work", "Pair each host of a mesh with only N others"},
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
       .help = "Bytes in each send (default: 64 for rtt, 1m for TCP, 1400 for UDP)",
       .most = kMaxBlockBytes,
       .sweeps = true},
      {"both-ways", Kind::kFlag, "Work", "Each pair sends in both directions at once"},
      {"load", Kind::kFlag, "Work", "Measure rtt and connect while TCP streams fill the path"},
      {.name = "margin",
       .kind = Kind::kPercent,
       .group = "Work",
       .help = "A pair is slow this far below the upper quartile (default: 25, or 50 for latency)",
       .most = 99},
      duration,
      warmup_option(),
      rate,
      repeat_option(),
      {.name = "network",
       .group = "Sockets",
       .help = "Test this interface or subnet: eth1, 10.1.0.0/16, fd00::/8",
       .placeholder = "NETWORK"},
      {.name = "data-ports",
       .group = "Sockets",
       .help = "Each agent takes the first free port of these, for TCP and UDP",
       .fallback = "7441-7696",
       .placeholder = "FIRST-LAST"},
      {"poll", Kind::kFlag, "Sockets", "Busy-poll instead of sleeping; each end needs a CPU"},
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
       .placeholder = "NAME"},
      {"no-zerocopy", Kind::kFlag, "Sockets", "Plain send and recv for TCP streams"},
      {"no-offload", Kind::kFlag, "Sockets", "No UDP segmentation or receive offload"},
  };
}

void read_port_range(const std::string& text, pb::OpenDataPort& port) {
  const std::vector<std::string> ends = split(text, '-');
  const auto number = [](const std::string& digits) {
    const bool sound = !digits.empty() && digits.size() <= 5 &&
                       digits.find_first_not_of("0123456789") == std::string::npos;
    return sound ? std::stoi(digits) : 0;
  };
  port.set_first_port(ends.empty() || ends.size() > 2 ? 0 : number(ends.front()));
  if (port.first_port() > 0) port.set_last_port(number(ends.back()));
  if (port.first_port() == 0 || port.first_port() > port.last_port() ||
      port.last_port() > UINT16_MAX) {
    throw bad_input(
        fmt::format("--data-ports '{}' is not a port or a range of ports; write it as 7441-7696",
                    printable(text)));
  }
}

uint64_t net_block(const NetTest& test, const Settings& point) {
  if (test.name == "connect") return 0;
  const uint64_t stream_block = test.protocol == "udp" ? 1400 : kMiB;
  if (!point.has("block")) return test.is_bandwidth() ? stream_block : 64;
  const uint64_t block = point.number("block");
  const uint64_t least = test.is_bandwidth() ? kSmallestStreamDatagram : 1;
  if (test.protocol != "tcp" && (block < least || block > kLargestDatagram)) {
    throw bad_input(fmt::format("--block {} does not suit {} over {}; give {} to {} bytes", block,
                                test.name, test.protocol, least, kLargestDatagram));
  }
  return block;
}

NetTest::Flow counted_flow(const NetTest& test) {
  using Job = pb::NetJob;
  if (test.name == "connect") return {Job::CONNECT};
  if (test.protocol == "icmp") return {Job::ICMP_PING};
  if (test.protocol == "udp") {
    return test.is_bandwidth() ? NetTest::Flow{Job::UDP_SEND, Job::UDP_RECEIVE}
                               : NetTest::Flow{Job::UDP_PING, Job::UDP_ECHO};
  }
  return test.is_bandwidth() ? NetTest::Flow{Job::TCP_SEND, Job::TCP_RECEIVE}
                             : NetTest::Flow{Job::TCP_PING, Job::TCP_ECHO};
}

void add_net_flows(NetTest& test, const Settings& point) {
  NetTest::Flow flow = counted_flow(test);
  flow.block = net_block(test, point);
  if (flow.block > 0) test.params.set("block", flow.block);
  const Rate rate = point.rate("rate");
  flow.ops_per_s = flow.block > 0 ? rate.as_ops_per_s(flow.block) : rate.ops_per_s;
  if (flow.ops_per_s > 0) test.params.set("rate", point.text("rate"));

  const bool loaded = point.flag("load") && !test.is_bandwidth();
  const uint64_t streams = test.name == "rtt" && !loaded ? 1 : point.number("streams");
  test.params.set("streams", streams);
  test.flows.assign(loaded ? 1 : streams, flow);
  if (!loaded) return;
  test.params.set_flag("load", true);
  test.flows.resize(1 + streams, {pb::NetJob::TCP_SEND, pb::NetJob::TCP_RECEIVE, kMiB, 0, false});
}

void add_socket_settings(NetTest& test, const Settings& point) {
  read_port_range(point.text("data-ports"), test.port);
  test.port.set_network(printable(trim(point.text("network"))));
  test.port.set_congestion(printable(lower_case(trim(point.text("congestion")))));
  test.port.set_buffer_bytes(point.number("buffer"));
  test.port.set_icmp(test.protocol == "icmp");
  test.job.set_poll(point.flag("poll"));
  test.job.set_copy(point.flag("no-zerocopy"));
  test.job.set_offload(!point.flag("no-offload"));
  if (point.has("buffer")) test.params.set("buffer", point.number("buffer"));
  if (point.has("network")) test.params.set("network", test.port.network());
  if (point.has("congestion")) test.params.set("congestion", test.port.congestion());
  if (test.job.poll()) test.params.set_flag("poll", true);
  if (!test.is_bandwidth()) return;
  if (test.protocol == "udp") test.params.set_flag("offload", test.job.offload());
  if (test.protocol == "tcp" && test.job.copy()) test.params.set_flag("zerocopy", false);
}

void add_net_schedule(NetTest& test, const Settings& point, size_t hosts) {
  test.clients = client_count(point, hosts);
  if (test.clients < 2) {
    throw bad_input("a network test needs two hosts or more; give more with --hosts or --local");
  }
  test.sample = point.number("sample");
  const bool mesh = test.pattern == "mesh";
  if (test.sample > 0 && !mesh) {
    throw bad_input("--sample thins out a mesh; drop it or use --pattern mesh");
  }
  const size_t peers =
      !mesh ? 1 : std::min(test.clients - 1, test.sample > 0 ? test.sample : SIZE_MAX);
  if (peers * test.clients > kMostNetPairs) {
    throw bad_input(fmt::format("a mesh of {} pairs is too large; thin it out with --sample 8",
                                peers * test.clients));
  }
  test.both_ways =
      point.flag("both-ways") || (mesh && !test.is_bandwidth() && !point.flag("load") &&
                                  test.clients > kMostHostsProbedOneWay);
  const Nanos usual = test.is_bandwidth() ? 3s : std::clamp<Nanos>(Nanos(6s) / peers, 100ms, 1s);
  test.duration = point.has("duration") ? point.duration("duration") : usual;
  test.warmup = point.duration("warmup");
  test.params.set("pattern", test.pattern).set("clients", uint64_t{test.clients});
  if (test.sample > 0) test.params.set("sample", uint64_t{test.sample});
  if (point.flag("both-ways")) test.params.set_flag("both_ways", true);
}

NetTest make_net_test(const std::string& name, const Settings& point, size_t hosts) {
  NetTest test{.name = name, .protocol = point.text("protocol"), .pattern = point.text("pattern")};
  if (name == "connect" && test.protocol != "tcp") {
    throw bad_input("connect measures TCP; drop --protocol or that test");
  }
  if (test.is_bandwidth() && test.protocol == "icmp") {
    throw bad_input("ICMP measures only rtt; use --tests rtt, or --protocol tcp or udp");
  }
  test.params.set("protocol", test.protocol);
  const double usual_margin = test.is_bandwidth() ? 25 : 50;
  test.margin = (point.has("margin") ? point.percent("margin") : usual_margin) / 100;
  add_net_schedule(test, point, hosts);
  add_net_flows(test, point);
  add_socket_settings(test, point);
  return test;
}

Plan make_net_plan(const Settings& settings, const std::vector<HostSpec>& hosts) {
  std::vector<std::string> names = settings.values("tests");
  if (!settings.given("tests") && settings.text("protocol") == "icmp") names = {"rtt"};
  Plan plan;
  // A sweep of an option that a test ignores would only repeat that test.
  std::set<std::string> planned;
  for (const std::string& name : names) {
    for (const Settings& point : settings.sweep()) {
      const NetTest test = make_net_test(name, point, hosts.size());
      std::string key = name;
      for (const auto& [param, value] : test.params.values()) {
        key += param + value.SerializeAsString();
      }
      if (!planned.insert(key).second) continue;
      plan.push_back(
          {.tests = {{"net." + name, test.unit()}},
           .params = test.params,
           .run = [test, point](Session& session) { run_net_step(session, test, point); }});
    }
  }
  return plan;
}

}  // namespace

Family net_family() {
  return {.name = "net",
          .summary = "Round-trip time and bandwidth between hosts, with any slow link named",
          .examples = {"lockstep net --hostfile hosts --key keys/controller.pem",
                       "lockstep net --hosts a,b --insecure --protocol udp --rate 500mbit",
                       "lockstep net --local 4 --tests bandwidth --pattern incast"},
          .options = net_options(),
          .default_local_agents = 2,
          .make_plan = make_net_plan};
}

}  // namespace lockstep
