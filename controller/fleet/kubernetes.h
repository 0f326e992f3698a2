#pragma once

#include <string>
#include <vector>

#include "common/child_process.h"
#include "common/descriptor.h"
#include "controller/fleet/fleet.h"
#include "controller/fleet/ssh.h"

namespace lockstep {

// The nodes that are ready and take pods. `selector` may be empty.
std::vector<HostSpec> kubernetes_nodes(const KubernetesSpec& spec, const std::string& selector);

// One pod on each host's node, each with a shell that waits to start an agent. They are deleted
// when this is destroyed or this process dies.
class AgentPods {
 public:
  // Returns when each pod runs, or has failed.
  AgentPods(KubernetesSpec spec, const std::vector<HostSpec>& hosts, Launcher::Patience patience);

  // Any number of threads may call this at once. Throws for a pod that failed.
  LaunchedAgent start_agent(size_t index, const AgentStart& start) const;

 private:
  // A process that deletes the pods once its input closes.
  class Sweeper {
   public:
    explicit Sweeper(const std::vector<std::string>& deletion);
    Sweeper(const Sweeper&) = delete;
    Sweeper& operator=(const Sweeper&) = delete;
    ~Sweeper();

   private:
    DescriptorPair lifeline_ = make_pipe();
    ChildProcess process_;
  };

  struct Pod {
    std::string address;
    // Why it isn't running; empty if it is.
    std::string trouble = "its pod is gone";
    bool hopeless = true;
  };

  std::vector<std::string> kubectl(const std::vector<std::string>& arguments) const;
  std::string pod_name(size_t index) const;
  std::string selector() const;
  void create(const std::vector<HostSpec>& hosts) const;
  void read_pods(Nanos waited);
  void await_pods(const std::vector<HostSpec>& hosts);

  KubernetesSpec spec_;
  Launcher::Patience patience_;
  std::string run_;
  Sweeper sweeper_;
  std::vector<Pod> pods_;
  bool is_own_cluster_;
};

}  // namespace lockstep
