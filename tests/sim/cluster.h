#pragma once

#include <deque>
#include <stdexcept>

#include "controller/coordinator/coordinator.h"
#include "tests/sim/model_agent.h"

namespace lockstep::sim {

// The real coordinator, wired to model agents. Its own clock is true time.
class Cluster {
 public:
  Cluster(World& world, size_t size, Patience patience, Nanos longest_delay)
      : world_(world), coordinator_(size, patience) {
    for (size_t host = 0; host < size; ++host) {
      hosts_.push_back(
          {.agent = ModelAgent(world, [this, host](const auto& sent) { relay(host, sent); }),
           .down = Wire(world, longest_delay),
           .up = Wire(world, longest_delay)});
    }
    tick();
  }

  size_t size() const { return hosts_.size(); }
  ModelAgent& agent(size_t host) { return hosts_[host].agent; }
  bool was_dropped(size_t host) const { return hosts_[host].dropped; }
  Instant named_start() const { return coordinator_.start_at(); }
  uint64_t commands_sent() const { return commands_sent_; }
  // As if the controller's process were stopped: it sees nothing until then.
  void suspend_controller_until(Instant until) { resumes_at_ = until; }

  // Each throws if the request is still open after two simulated minutes.
  Outcome greet() { return drive(coordinator_.greet({}, world_.now())); }
  Outcome run(const Group& phase) {
    return drive(coordinator_.run({&phase, 1}, 0ns, world_.now()));
  }
  Outcome end() { return drive(coordinator_.end(world_.now())); }

 private:
  struct Host {
    ModelAgent agent;
    Wire down;
    Wire up;
    bool dropped = false;
  };

  Outcome drive(const Actions& first) {
    const Instant limit = world_.now() + 2min;
    perform(first);
    while (coordinator_.stage() != Coordinator::Stage::kIdle) {
      if (world_.now() > limit) throw std::runtime_error("the request never ended");
      world_.step();
    }
    return coordinator_.take_outcome();
  }

  void perform(const Actions& actions) {
    for (const Actions::Send& send : actions.sends) {
      ++commands_sent_;
      Host& host = hosts_[send.host];
      if (!host.dropped) host.down.carry([&host, send] { host.agent.receive(send.command); });
    }
    for (const size_t host : actions.drops) hosts_[host].dropped = true;
    wake_at_ = actions.wake_at;
  }

  void relay(size_t host, const std::optional<pb::Report>& report) {
    hosts_[host].up.carry([=, this] {
      world_.at(resumes_at_, [=, this] {
        if (hosts_[host].dropped) return;
        perform(report ? coordinator_.on_report(host, *report, world_.now())
                       : coordinator_.on_closed(host, "dead", world_.now()));
      });
    });
  }

  void tick() {
    world_.at(std::max({wake_at_, resumes_at_, world_.now() + 1ms}), [this] {
      if (world_.now() >= resumes_at_) perform(coordinator_.on_timer(world_.now()));
      tick();
    });
  }

  World& world_;
  Coordinator coordinator_;
  std::deque<Host> hosts_;
  Instant wake_at_;
  Instant resumes_at_;
  uint64_t commands_sent_ = 0;
};

}  // namespace lockstep::sim
