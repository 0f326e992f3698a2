#pragma once

#include <map>
#include <span>
#include <string>

#include "agent/core/workload.h"
#include "agent/workloads/net/data_port.h"
#include "agent/workloads/net/path_watch.h"
#include "agent/workloads/net/sockets.h"

namespace lockstep {

// What a worker leaves for the Record.
struct FlowOutcome {
  pb::FlowReport report;
  std::map<std::string, std::string> method;
  // Of a TCP sender.
  TcpHistory connection;
  double seconds = 0;
};

// All that a worker needs for its end of a flow.
struct FlowSetup {
  const pb::NetJob& job;
  const pb::NetJob::End& end;
  const DataPort& port;
  Worker& worker;
  FlowOutcome& outcome;
  Descriptor socket;
  // Sends the controller a note.
  const std::function<void(const Any&)>& tell;
};

// One end of a flow. A flow that breaks is reported, and fails neither the phase nor other flows.
//
// The timed loops make their system calls on the socket's descriptor: Asio's blocking calls ignore
// time limits, and it has no batching or zero-copy calls.
class FlowTask : public Task {
 public:
  explicit FlowTask(FlowSetup setup);
  void run() final;

 protected:
  // A blocked call returns this often, to see whether it is time to stop.
  static constexpr Nanos kTick = 20ms;

  // The timed loop. It throws an Error if the flow breaks.
  virtual void exchange() = 0;

  int socket() const { return setup_.socket.get(); }
  size_t block() const { return setup_.end.block(); }
  bool paced() const { return setup_.end.ops_per_s() > 0; }
  const pb::NetJob& job() const { return setup_.job; }
  pb::FlowReport& report() const { return setup_.outcome.report; }
  void note_method(const std::string& name, const std::string& how) const;

  // Unlike Worker::running, this also ends with the duration for a worker that has no meter.
  // Every loop asks it at least once a tick, which also keeps the watch on the path going.
  bool on_clock(Instant now) {
    watch_.tick(now);
    return now < ends_at_ && setup_.worker.running(now);
  }
  // Says that test traffic came from the peer.
  void heard(Instant now) { watch_.heard(now); }
  // Times an exchange that ended at `now`.
  void record_round_trip(Instant now, Nanos latency, uint64_t bytes) {
    if (!std::exchange(awaits_peer_, false)) meter_->record(now, latency, bytes);
    heard(now);
  }
  // When so many blocks are due.
  Instant due_at(double blocks) const { return began_at_ + time_for(blocks); }
  // Whether to go on waiting for the peer. The first exchange may outlast the clock, so that a
  // path that is longer than the round still gives a figure.
  bool keep_waiting();
  // Sleeps until so many blocks are due. False if the clock stops first.
  bool await_turn(double blocks_done);
  // Passes on a call's count, gives 0 if it merely timed out, and throws otherwise.
  static size_t moved(ssize_t result, std::string_view operation);
  // The same for a datagram, whose flow outlives a route that comes and goes.
  size_t moved_datagram(ssize_t result, std::string_view operation) const;
  int receive_flags() const { return job().poll() ? MSG_DONTWAIT : 0; }

  FlowSetup setup_;
  // Null for an end that only serves or makes load.
  Meter* meter_ = nullptr;
  // CPU time that was spent in place of sleeping, and so is no sign of a busy host.
  Nanos spun_{0};

 private:
  void await_own_turn();
  // Of the round, as the controller named it for every host.
  Instant named_end() const;
  bool stops_after(const Error& error);
  Nanos time_for(double blocks) const;

  PathWatch watch_;
  // In a timetable the peer may still be busy with its last turn, so the first exchange is untimed.
  bool awaits_peer_ = setup_.job.turn_ns() > 0;
  Instant began_at_;
  Instant ends_at_;
  Instant earliest_turn_;
  double blocks_done_ = 0;
};

// Fills the memory with bytes that no link can compress.
void fill_with_noise(std::span<std::byte> bytes);

std::unique_ptr<Task> make_tcp_sender(FlowSetup setup);
std::unique_ptr<Task> make_tcp_receiver(FlowSetup setup);
std::unique_ptr<Task> make_udp_sender(FlowSetup setup);
std::unique_ptr<Task> make_udp_receiver(FlowSetup setup);
std::unique_ptr<Task> make_tcp_pinger(FlowSetup setup);
std::unique_ptr<Task> make_tcp_echo(FlowSetup setup);
std::unique_ptr<Task> make_udp_pinger(FlowSetup setup);
std::unique_ptr<Task> make_udp_echo(FlowSetup setup);
std::unique_ptr<Task> make_icmp_pinger(FlowSetup setup);
std::unique_ptr<Task> make_connector(FlowSetup setup);
std::unique_ptr<Task> make_udp_watcher(FlowSetup setup);
std::unique_ptr<Task> make_burst_sender(FlowSetup setup);
std::unique_ptr<Task> make_burst_receiver(FlowSetup setup);
std::unique_ptr<Task> make_rdma_streamer(FlowSetup setup);
std::unique_ptr<Task> make_rdma_server(FlowSetup setup);
std::unique_ptr<Task> make_rdma_pinger(FlowSetup setup);
std::unique_ptr<Task> make_rdma_echo(FlowSetup setup);

// An unprivileged ICMP socket, or else a raw one. The error says how to allow either.
Descriptor open_icmp_socket(int family);

}  // namespace lockstep
