#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "controller/families/net/net_test.h"
#include "controller/session/session.h"

namespace lockstep {

// One test's data port on each of its hosts.
class DataPorts {
 public:
  DataPorts(Session& session, const NetTest& test);

  bool has(size_t host) const { return facts_.contains(host); }
  const pb::DataPortFacts& facts(size_t host) const { return facts_.at(host); }
  // It lacks only its flow.
  pb::DialFlows::Call call_to(size_t host) const;
  uint64_t id() const { return request_.port_id(); }

  // A socket that is bound to an interface hears nothing that arrives by another. So hosts that
  // cannot be reached are tried unbound, and their counters then say where the traffic went.
  // False if none of them was bound.
  bool unbind(const std::set<size_t>& hosts);
  void close();

 private:
  void open(const std::vector<size_t>& hosts, bool unbound);

  Session& session_;
  pb::OpenDataPort request_;
  std::map<size_t, pb::DataPortFacts> facts_;
};

}  // namespace lockstep
