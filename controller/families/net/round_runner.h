#pragma once

#include <map>
#include <span>

#include "controller/families/net/data_ports.h"
#include "controller/families/net/net_test.h"
#include "controller/families/net/pair_figures.h"
#include "controller/session/session.h"

namespace lockstep {

// Runs one test's rounds: it opens every host's data port, then dials and times pairs.
class RoundRunner {
 public:
  RoundRunner(Session& session, const NetTest& test)
      : session_(session), test_(test), ports_(session, test) {}

  // By host, for the rounds that follow.
  void use_rdma_ports(std::map<size_t, pb::RdmaPort> ports) { rdma_ports_ = std::move(ports); }

  // A round with a purpose, such as "retest", is shown under that name.
  RoundResult run(const Round& round, Nanos duration, const std::string& purpose = {});
  // The phase lacks only its jobs.
  RoundResult run(const Round& round, Group phase) {
    return run_phase({&round, 1}, std::move(phase));
  }
  // The rounds one straight after another, in one phase and with one result.
  RoundResult run_timetable(std::span<const Round> rounds);

  // A retest that takes the route of an earlier flow.
  pb::PairFigure run_from_port(HostPair pair, uint32_t source_port);
  // Each pair's latest flow, with the least round trip of any.
  const std::map<HostPair, pb::DialOutcome::Flow>& dialled() const { return dialled_; }
  // For a watch's bandwidth probes: which second of each cycle is the pair's.
  void give_turns(std::map<HostPair, size_t> turns, size_t cycle) {
    burst_turns_ = std::move(turns);
    burst_cycle_ = cycle;
  }

  Session& session() const { return session_; }
  DataPorts& ports() { return ports_; }
  const DataPorts& ports() const { return ports_; }
  const NetTest& test() const { return test_; }
  const std::string& name_of(size_t host) const { return session_.hosts()[host].name; }
  // "a -> b".
  std::string name_of(HostPair pair) const {
    return name_of(pair.from) + " -> " + name_of(pair.to);
  }
  bool is_one_machine(HostPair pair) const;

 private:
  RoundResult run_phase(std::span<const Round> rounds, Group phase);
  RoundFlows number_flows(std::span<const Round> rounds);
  // Returns why, for each pair that could not be connected.
  std::map<HostPair, std::string> dial(const RoundFlows& flows);
  Nanos longest_round_trip(const RoundFlows& flows);
  void await_reassembly(const RoundFlows& flows);
  pb::NetJob blank_job(size_t host) const;
  pb::NetJob::End end_of(uint32_t number, const RoundFlow& flow, bool calls) const;
  std::vector<Assignment> jobs_for(const RoundFlows& flows, Nanos turn) const;

  Session& session_;
  const NetTest& test_;
  DataPorts ports_;
  std::map<size_t, pb::RdmaPort> rdma_ports_;
  uint32_t next_flow_ = 1;
  uint32_t source_port_ = 0;
  std::map<HostPair, pb::DialOutcome::Flow> dialled_;
  std::map<HostPair, size_t> burst_turns_;
  size_t burst_cycle_ = 1;
};

}  // namespace lockstep
