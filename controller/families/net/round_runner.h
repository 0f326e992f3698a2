#pragma once

#include <map>

#include "controller/families/net/net_test.h"
#include "controller/families/net/pair_figures.h"
#include "controller/session/session.h"

namespace lockstep {

// Runs one test's rounds: it opens every host's data port, then dials and times pairs.
class RoundRunner {
 public:
  RoundRunner(Session& session, const NetTest& test);

  // A round with a purpose, such as "retest", is shown under that name.
  RoundResult run(const Round& round, Nanos duration, const std::string& purpose = {});

  const Session& session() const { return session_; }
  const NetTest& test() const { return test_; }
  const std::string& name_of(size_t host) const { return session_.hosts()[host].name; }
  // "a -> b".
  std::string name_of(HostPair pair) const {
    return name_of(pair.from) + " -> " + name_of(pair.to);
  }
  bool is_one_machine(HostPair pair) const;

 private:
  struct DataEndpoint {
    std::string address;
    uint32_t port = 0;
  };

  // Returns why, for each pair that could not be connected.
  std::map<HostPair, std::string> dial(const RoundFlows& flows);
  std::vector<Assignment> jobs_for(const RoundFlows& flows) const;

  Session& session_;
  const NetTest& test_;
  std::map<size_t, DataEndpoint> endpoints_;
  uint32_t next_flow_ = 1;
};

}  // namespace lockstep
