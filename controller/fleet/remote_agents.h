#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "common/credentials.h"
#include "controller/fleet/agent_start.h"
#include "controller/fleet/fleet.h"
#include "controller/fleet/kubernetes.h"
#include "controller/fleet/ssh.h"

namespace lockstep {

// Agents that ssh, Slurm or Kubernetes starts for one run, with keys of their own. They end when
// this is destroyed, and by themselves if this process dies, freezes or is cut off.
class RemoteAgents final : public Launched {
 public:
  // Throws for the first host that fails, unless the spec says to keep going.
  RemoteAgents(FleetSpec spec, std::function<bool()> interrupted);

  std::vector<Endpoint> take_endpoints() override { return std::move(endpoints_); }
  // The hosts, with aliases and node names turned into addresses that their peers can use.
  const std::vector<HostSpec>& located_hosts() const { return spec_.hosts; }
  Credentials credentials() const;

 private:
  // The launchers whose agents are up. A thread of its own keeps them alive.
  class Lifelines {
   public:
    Lifelines();
    Lifelines(const Lifelines&) = delete;
    Lifelines& operator=(const Lifelines&) = delete;
    ~Lifelines();
    void hold(Launcher launcher);

   private:
    std::mutex mutex_;
    std::list<Launcher> launchers_;
    std::jthread heart_;
  };

  AgentStart start_for(const HostSpec& host) const;
  LaunchedAgent start_by_ssh(const Ssh& ssh, const HostSpec& host) const;
  Launcher::Patience patience();
  void launch_each(const std::function<LaunchedAgent(size_t index)>& start_one);
  void launch_by_slurm();

  FleetSpec spec_;
  std::function<bool()> interrupted_;
  std::string agent_program_;
  ClusterKeys keys_ = generate_cluster_keys();
  // Only while they are starting.
  std::unique_ptr<AgentBundles> bundles_ = std::make_unique<AgentBundles>();
  std::vector<Endpoint> endpoints_;
  std::atomic<bool> abandoned_ = false;
  // It outlasts the lifelines, so that agents end before their pods do.
  std::optional<AgentPods> pods_;
  Lifelines lifelines_;
};

}  // namespace lockstep
