#pragma once

#include <array>
#include <map>
#include <string>

#include "controller/families/net/round_runner.h"

namespace lockstep {

// Which interfaces carried a test's traffic, by their own counters.
class InterfaceUse {
 public:
  explicit InterfaceUse(const RoundRunner& runner) : runner_(runner) {}

  void add(const RoundResult& round);
  // Adds wrong-interface, each host's evidence, and how traffic fell across a bond's members.
  void report(pb::Measurement& measurement) const;

 private:
  struct Carrier {
    double bytes = 0;
    std::string bond;
    bool loopback = false;
  };
  // One host's traffic in one direction.
  struct Carried {
    double payload = 0;
    std::map<std::string, Carrier> carriers;
    // By bond: the bytes of whichever member was the busiest in each round.
    std::map<std::string, double> on_busiest_member;
    size_t most_streams = 0;

    double bytes_on(const std::string& interface) const;
  };

  void add_carriers(const RoundResult& round, size_t host, size_t way);
  void find_wrong_interfaces(pb::Measurement& measurement) const;
  void show_bonds(pb::Measurement& measurement) const;

  const RoundRunner& runner_;
  // What each host sent, and what it received.
  std::map<size_t, std::array<Carried, 2>> hosts_;
};

}  // namespace lockstep
