#include "controller/families/net/net_test.h"

#include <fmt/format.h>

#include <absl/strings/numbers.h>
#include <map>

#include "controller/model/common_options.h"

namespace lockstep {
namespace {

constexpr uint64_t kLargestDatagram = 65507;
// Each datagram of a stream begins with its number and its time.
constexpr uint64_t kSmallestStreamDatagram = 16;
constexpr uint64_t kMostNetPairs = 4'000'000;
// On one host, where each end is a thread.
constexpr uint64_t kMostFlowsAtOnce = 4096;
// A large watch is thinned to this, so that it stays light.
constexpr size_t kWatchedPeers = 16;
constexpr double kMostWatchProbesPerSecond = 1000;
// Several times the burst that a rate limiter lets through.
constexpr uint64_t kBurstBytes = 512 * kKiB;
// Back to back, the probes of the few milliseconds before a queue fills outnumber all the rest.
constexpr double kLoadedProbesPerSecond = 1000;
// Above this many hosts, a latency mesh probes both directions of a pair at once.
constexpr size_t kMostHostsProbedOneWay = 16;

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
  const uint64_t connected_block = test.is_rdma() ? 64 * kKiB : kMiB;
  const uint64_t stream_block = test.protocol == "udp" ? kUsualDatagram : connected_block;
  if (!point.has("block")) return test.is_bandwidth() ? stream_block : 64;
  const uint64_t block = point.number("block");
  const uint64_t least = test.is_bandwidth() ? kSmallestStreamDatagram : 1;
  if (test.protocol != "tcp" && !test.is_rdma() && (block < least || block > kLargestDatagram)) {
    throw bad_input(fmt::format("--block {} does not suit {} over {}; give {} to {} bytes", block,
                                test.name, test.protocol, least, kLargestDatagram));
  }
  return block;
}

// Data goes from the caller to the callee, so it is the callee that reads.
NetTest::Flow rdma_stream(const NetTest& test) {
  using Job = pb::NetJob;
  return test.job.rdma().verb() == Job::Rdma::READ
             ? NetTest::Flow{Job::RDMA_SERVE, Job::RDMA_STREAM}
             : NetTest::Flow{Job::RDMA_STREAM, Job::RDMA_SERVE};
}

NetTest::Flow counted_flow(const NetTest& test) {
  using Job = pb::NetJob;
  if (test.is_rdma()) {
    if (test.is_bandwidth()) return rdma_stream(test);
    return {Job::RDMA_PING,
            test.job.rdma().verb() == Job::Rdma::READ ? Job::RDMA_SERVE : Job::RDMA_ECHO};
  }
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
  if (loaded && test.name == "rtt" && flow.ops_per_s == 0) flow.ops_per_s = kLoadedProbesPerSecond;
  const uint64_t streams = test.name == "rtt" && !loaded ? 1 : point.number("streams");
  test.params.set("streams", streams);
  test.flows.assign(loaded ? 1 : streams, flow);
  if (!loaded) return;
  test.params.set_flag("load", true);
  NetTest::Flow load = test.is_rdma()
                           ? rdma_stream(test)
                           : NetTest::Flow{pb::NetJob::TCP_SEND, pb::NetJob::TCP_RECEIVE};
  load.block = test.is_rdma() ? 64 * kKiB : kMiB;
  load.counted = false;
  test.flows.resize(1 + streams, load);
}

void add_rdma_settings(NetTest& test, const Settings& point) {
  if (!test.is_rdma()) return;
  for (const char* name : {"buffer", "congestion", "no-zerocopy", "no-offload"}) {
    if (point.given(name))
      throw bad_input(fmt::format("--{} is for sockets; drop it or --protocol rdma", name));
  }
  using Rdma = pb::NetJob::Rdma;
  Rdma& rdma = *test.job.mutable_rdma();
  const std::map<std::string, Rdma::Verb> verbs = {
      {"write", Rdma::WRITE}, {"read", Rdma::READ}, {"send", Rdma::SEND}};
  rdma.set_verb(verbs.at(point.text("verb")));
  test.params.set("verb", point.text("verb"));
  // A round trip has one message out, and needs only room for completions that lag.
  rdma.set_queue_pairs(1);
  rdma.set_depth(16);
  if (test.is_bandwidth() || point.flag("load")) {
    rdma.set_queue_pairs(point.number("queue-pairs"));
    rdma.set_depth(point.number("depth"));
    test.params.set("queue_pairs", point.number("queue-pairs")).set("depth", point.number("depth"));
  }
  for (const std::string& device : split(point.text("rdma-device"), ',')) {
    if (!device.empty()) test.rdma_ports.add_devices(printable(device));
  }
  if (point.has("rdma-device")) test.params.set("rdma_device", point.text("rdma-device"));
  rdma.set_service_level(point.number("service-level"));
  rdma.set_traffic_class(point.number("traffic-class"));
  for (const std::string name : {"service-level", "traffic-class"}) {
    if (point.has(name)) test.params.set(with_underscores(name), point.number(name));
  }
  if (uint32_t key = 0; point.has("pkey")) {
    if (!absl::SimpleHexAtoi(point.text("pkey"), &key) || key > 0xffff || (key & 0x7fff) == 0)
      throw bad_input(fmt::format("--pkey '{}' is not a partition key; write it as 0x8001",
                                  printable(point.text("pkey"))));
    rdma.set_partition_key(key);
    test.params.set("pkey", fmt::format("{:#06x}", key));
  }
  if (point.has("rdma-gid")) test.rdma_ports.set_gid_index(point.number("rdma-gid"));
}

void add_socket_settings(NetTest& test, const Settings& point) {
  read_port_range(point.text("data-ports"), test.port);
  test.port.set_network(printable(trim(point.text("network"))));
  test.port.set_congestion(printable(lower_case(trim(point.text("congestion")))));
  if (!point.meets("buffer=auto")) test.port.set_buffer_bytes(point.number("buffer"));
  test.port.set_icmp(test.protocol == "icmp");
  test.job.set_poll(point.flag("poll"));
  test.job.set_copy(point.flag("no-zerocopy"));
  test.job.set_offload(!point.flag("no-offload"));
  if (test.port.buffer_bytes() > 0) test.params.set("buffer", point.number("buffer"));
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
  const bool dense = mesh || test.pattern == "all-to-all";
  if (test.sample > 0 && !dense) {
    throw bad_input("--sample thins out a mesh; drop it or use --pattern mesh");
  }
  if (dense && test.is_watch() && test.sample == 0 && test.clients > 2 * kWatchedPeers) {
    test.sample = kWatchedPeers;
  }
  const size_t peers =
      !dense ? 1 : std::min(test.clients - 1, test.sample > 0 ? test.sample : SIZE_MAX);
  if (peers * test.clients > kMostNetPairs) {
    throw bad_input(fmt::format("a mesh of {} pairs is too large; thin it out with --sample 8",
                                peers * test.clients));
  }
  if (dense && (!mesh || test.is_watch()) &&
      2 * peers * point.number("streams") > kMostFlowsAtOnce) {
    throw bad_input(
        "so many flows at once would overload a host; give --sample 8, or lower --streams");
  }
  const bool many_probes =
      mesh && !test.is_bandwidth() && !point.flag("load") && test.clients > kMostHostsProbedOneWay;
  test.both_ways = point.flag("both-ways") || many_probes;
  const Nanos usual =
      test.is_bandwidth() ? 3s : std::clamp<Nanos>(Nanos(6s) / (mesh ? peers : 1), 100ms, 1s);
  test.duration = point.has("duration") ? point.duration("duration") : usual;
  test.warmup = point.duration("warmup");
  test.has_timetable = many_probes && !test.is_rdma() && test.warmup == 0ns && test.duration < 1s;
  test.params.set("pattern", test.pattern).set("clients", uint64_t{test.clients});
  if (test.sample > 0) test.params.set("sample", uint64_t{test.sample});
  if (point.flag("both-ways")) test.params.set_flag("both_ways", true);
}

// It sends its own probes, whatever the other tests send.
NetTest make_mtu_test(const Settings& point, size_t hosts) {
  NetTest test{.name = "mtu", .protocol = "udp", .pattern = point.text("pattern"), .flows = {{}}};
  add_net_schedule(test, point, hosts);
  read_port_range(point.text("data-ports"), test.port);
  test.port.set_network(printable(trim(point.text("network"))));
  if (point.has("network")) test.params.set("network", test.port.network());
  return test;
}

// All of its pairs are probed at once, lightly, for as long as it lasts.
NetTest make_watch_test(const Settings& point, size_t hosts) {
  if (point.given("protocol") && point.text("protocol") != "udp") {
    throw bad_input("watch sends UDP, so that it sees loss; drop --protocol");
  }
  if (point.flag("load")) throw bad_input("watch makes no load; drop --load");
  NetTest test{.name = "watch", .protocol = "udp", .pattern = point.text("pattern")};
  test.params.set("protocol", test.protocol);
  test.margin = (point.has("margin") ? point.percent("margin") : 50) / 100;
  add_net_schedule(test, point, hosts);
  if (!point.has("duration")) test.duration = 1h;
  test.both_ways = point.flag("both-ways");
  const uint64_t block = net_block(test, point);
  const double rate = point.has("rate") ? point.rate("rate").as_ops_per_s(block) : 10;
  if (block < sizeof(uint64_t) || rate > kMostWatchProbesPerSecond) {
    throw bad_input(
        "watch sends up to 1000 probes a second, of 8 bytes or more; change --rate or --block");
  }
  test.flows = {{pb::NetJob::UDP_WATCH, pb::NetJob::UDP_ECHO, block, rate}};
  test.job.set_is_watch(true);
  if (point.flag("probe-bandwidth")) {
    test.flows.push_back({.caller = pb::NetJob::BURST_SEND,
                          .callee = pb::NetJob::BURST_RECEIVE,
                          .block = kBurstBytes,
                          .counted = false});
    test.params.set_flag("probe_bandwidth", true);
  }
  test.params.set("block", block).set("rate", point.has("rate") ? point.text("rate") : "10iops");
  add_socket_settings(test, point);
  return test;
}

}  // namespace

NetTest make_net_test(const std::string& name, const Settings& point, size_t hosts) {
  if (name == "watch") return make_watch_test(point, hosts);
  if (name == "mtu") return make_mtu_test(point, hosts);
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
  add_rdma_settings(test, point);
  add_net_flows(test, point);
  add_socket_settings(test, point);
  return test;
}

}  // namespace lockstep
