#include "agent/workloads/net/net_workload.h"

#include <cmath>

#include "agent/core/placement.h"
#include "agent/probes/memory.h"
#include "agent/probes/rdma_devices.h"
#include "agent/workloads/net/dialer.h"
#include "agent/workloads/net/flow_task.h"
#include "agent/workloads/net/mtu_probe.h"
#include "agent/workloads/net/network_links.h"
#include "agent/workloads/net/rdma_ports.h"
#include "agent/workloads/net/reassembly.h"
#include "agent/workloads/net/route_probe.h"
#include "agent/workloads/net/timetable.h"
#include "common/limits.h"
#include "common/text.h"

namespace lockstep {
namespace {

constexpr int kMostFlowEnds = 16384;
constexpr uint64_t kMostDatagramBytes = 65507;

struct FlowRole {
  std::unique_ptr<Task> (*make)(FlowSetup);
  uint64_t least_block;
  uint64_t most_block;
  bool needs_lane;
};

// In the order of NetJob.Role.
constexpr std::array<FlowRole, pb::NetJob::Role_ARRAYSIZE> kFlowRoles{{
    {make_tcp_sender, 1, kMaxBlockBytes, false},
    {make_tcp_receiver, 1, kMaxBlockBytes, false},
    {make_udp_sender, 16, kMostDatagramBytes, false},
    {make_udp_receiver, 16, kMostDatagramBytes, true},
    {make_tcp_pinger, 1, kMaxBlockBytes, true},
    {make_tcp_echo, 1, kMaxBlockBytes, false},
    {make_udp_pinger, 1, kMostDatagramBytes, true},
    {make_udp_echo, 1, kMostDatagramBytes, false},
    {make_icmp_pinger, 1, kMostDatagramBytes, true},
    {make_connector, 0, 0, true},
    {make_udp_watcher, 8, kMostDatagramBytes, true},
    {make_rdma_streamer, 1, kMaxBlockBytes, false},
    {make_rdma_server, 1, kMaxBlockBytes, false},
    {make_rdma_pinger, 1, kMaxBlockBytes, true},
    {make_rdma_echo, 1, kMaxBlockBytes, false},
    {make_burst_sender, 1, kMaxBlockBytes, false},
    {make_burst_receiver, 1, kMaxBlockBytes, false},
}};

// By id. A job keeps its port alive, whatever is closed meanwhile.
struct RunDataPorts {
  std::mutex mutex;
  std::map<uint64_t, std::shared_ptr<DataPort>> open;
};

std::shared_ptr<DataPort> data_port_of(RunContext& context, uint64_t id) {
  auto& ports = context.state<RunDataPorts>();
  const std::scoped_lock lock(ports.mutex);
  if (!ports.open.contains(id)) throw bad_input("no data port is open; send OpenDataPort first");
  return ports.open.at(id);
}

pb::DataPortFacts open_data_port(const pb::OpenDataPort& request, RunContext& context) {
  if (request.icmp()) open_icmp_socket(AF_INET);
  raise_descriptor_limit();
  auto& ports = context.state<RunDataPorts>();
  const std::scoped_lock lock(ports.mutex);
  ports.open.erase(request.port_id());
  const auto port = std::make_shared<DataPort>(request);
  ports.open[request.port_id()] = port;
  pb::DataPortFacts facts;
  facts.set_port(port->port());
  facts.set_address(port->address());
  facts.set_interface(printable(port->interface()));
  facts.set_bound(port->is_bound());
  return facts;
}

pb::CloseDataPort close_data_port(const pb::CloseDataPort& request, RunContext& context) {
  auto& ports = context.state<RunDataPorts>();
  const std::scoped_lock lock(ports.mutex);
  ports.open.erase(request.port_id());
  return request;
}

pb::DialOutcome answer_dial(const pb::DialFlows& request, RunContext& context) {
  if (request.calls_size() > kMostFlowEnds) throw bad_input("too many flows; lower --streams");
  return dial_flows(request, *data_port_of(context, request.port_id()), context);
}

pb::MtuOutcome answer_mtu(const pb::ProbeMtu& request, RunContext& context) {
  return probe_mtu(request, *data_port_of(context, request.port_id()), context);
}

pb::RouteOutcome answer_routes(const pb::ProbeRoutes& request, RunContext& context) {
  return probe_routes(request, *data_port_of(context, request.port_id()), context);
}

// The controller explains these limits to users; this guards against any other caller.
void validate_net_job(const pb::NetJob& job) {
  if (job.ends_size() > kMostFlowEnds) throw bad_input("too many flows; lower --streams");
  if (!pb::NetJob::Rdma::Verb_IsValid(job.rdma().verb())) throw bad_input("unknown RDMA verb");
  double memory = 0;
  for (const pb::NetJob::End& end : job.ends()) {
    const FlowRole* role = pb::NetJob::Role_IsValid(end.role()) ? &kFlowRoles[end.role()] : nullptr;
    if (role == nullptr || end.block() < role->least_block || end.block() > role->most_block ||
        (role->needs_lane && end.lane().empty()) || !std::isfinite(end.ops_per_s()) ||
        end.turn() > kMostFlowEnds || Nanos(job.turn_ns()) > 1h) {
      throw unsound_order("this network job");
    }
    memory += static_cast<double>(std::max(2 * end.block(), kMiB));
  }
  require_memory(memory, "lower --block or --streams");
}

class NetWorkload final : public Workload {
 public:
  NetWorkload(pb::NetJob job, RunContext& context)
      : job_(std::move(job)), port_(data_port_of(context, job_.port_id())) {
    validate_net_job(job_);
    outcomes_.resize(job_.ends_size());
    seats_ = seat_ends(job_);
    port_->finish_greetings();
    for (const pb::NetJob::End& end : job_.ends()) {
      sockets_.push_back(end.has_unanswered_call()
                             ? Descriptor(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0))
                             : port_->shelf().take(end.flow()));
      if (!sockets_.back()) throw bad_input("a flow was never opened; send DialFlows first");
    }
  }

  size_t worker_count() const override { return seats_.size(); }

  std::unique_ptr<Task> prepare(Worker& worker) override {
    if (job_.turn_ns() > 0) worker.shorten_logs();
    if (job_.has_rdma() && !try_to_bind_to_numa_node(rdma_numa_node(job_.rdma().port().device())))
      is_beside_adapter_ = false;
    std::vector<std::unique_ptr<Task>> tasks;
    for (const int place : seats_[worker.index()]) {
      const pb::NetJob::End& end = job_.ends(place);
      tasks.push_back(kFlowRoles[end.role()].make(
          {job_, end, *port_, worker, outcomes_[place], std::move(sockets_[place]), tell}));
    }
    return one_after_another(std::move(tasks));
  }

  std::vector<pb::Counter> read_counters() override {
    if (!job_.has_rdma()) return {};
    return read_rdma_counters(job_.rdma().port().device(), job_.rdma().port().number());
  }

  Gauges gauges() override {
    // Round trips have no limit to name, and a mesh has many rounds of them.
    if (std::ranges::none_of(job_.ends(), is_stream)) return {};
    return {machine_cpu_gauge(), link_gauge(port_->interface())};
  }

  void finish(pb::Record& record) override {
    add_stream_signals(record);
    // What is left belongs to pairs that could not be measured.
    port_->shelf().clear();
    if (job_.turn_ns() > 0) drop_progress_logs(record);
    if (job_.has_rdma())
      (*record.mutable_method())["placement"] =
          is_beside_adapter_ ? "on the adapter's NUMA node" : "by the scheduler";
    pb::NetDetail detail;
    for (const FlowOutcome& outcome : outcomes_) {
      *detail.add_ends() = outcome.report;
      for (const auto& [name, how] : outcome.method) (*record.mutable_method())[name] = how;
    }
    for (const pb::InterfaceTraffic& traffic : traffic_between(links_before_, list_links())) {
      *detail.add_interfaces() = traffic;
    }
    *record.mutable_detail() = pack(detail);
  }

 private:
  static bool is_stream(const pb::NetJob::End& end) {
    return end.role() <= pb::NetJob::UDP_RECEIVE;
  }

  void add_stream_signals(pb::Record& record) const {
    Signals signals = {{"stream_cpu_share", 0}};
    std::vector<TcpHistory> connections;
    double seconds = 0;
    for (const FlowOutcome& outcome : outcomes_) {
      // An end that spins is always busy.
      if (!job_.poll() && !job_.has_rdma())
        signals["stream_cpu_share"] =
            std::max(signals["stream_cpu_share"], outcome.report.busy_share());
      connections.push_back(outcome.connection);
      seconds = std::max(seconds, outcome.seconds);
    }
    add_tcp_signals(connections, seconds, signals);
    record.mutable_signals()->insert(signals.begin(), signals.end());
  }

  const pb::NetJob job_;
  std::shared_ptr<DataPort> port_;
  std::vector<NetworkLink> links_before_ = list_links();
  std::vector<Descriptor> sockets_;
  std::vector<FlowOutcome> outcomes_;
  std::vector<std::vector<int>> seats_;
  std::atomic<bool> is_beside_adapter_ = true;
};

}  // namespace

Handlers net_handlers() {
  return {query_handler(open_data_port),   query_handler(close_data_port),
          query_handler(answer_dial),      query_handler(answer_mtu),
          query_handler(list_rdma_ports),  query_handler(answer_routes),
          query_handler(await_reassembly), job_handler<pb::NetJob, NetWorkload>()};
}

}  // namespace lockstep
