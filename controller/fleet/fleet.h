#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/credentials.h"
#include "controller/fleet/host_list.h"
#include "controller/fleet/links.h"

namespace lockstep {

struct KubernetesSpec {
  // Split into words as by a shell.
  std::string kubectl;
  std::string image;
  // These two may be empty.
  std::string claim;
  std::string patch_file;
};

// Where a run's agents come from.
struct FleetSpec {
  enum class Launch : uint8_t { kAlreadyRunning, kLocal, kSsh, kSlurm, kKubernetes };

  Launch launch = Launch::kLocal;
  std::vector<HostSpec> hosts;
  // For agents that are already running; none with --insecure.
  std::optional<Credentials> credentials;
  // What agents that we start may use, besides each host's own directory.
  std::vector<std::string> allowed;

  // The rest is for remote agents. The command is split into words as by a shell, not expanded.
  std::string ssh_command = "ssh";
  bool ssh_tunnel = false;
  bool push = false;
  // For kSsh: push to those hosts that turn out to have no agent.
  bool push_if_missing = false;
  Nanos silence_timeout = 30s;
  // Go on starting the others after one host has failed.
  bool keep_going = false;
  KubernetesSpec kubernetes;
};

// Agents that were started for one run. Destroying this ends them.
class Launched {
 public:
  virtual ~Launched() = default;
  virtual std::vector<Endpoint> take_endpoints() = 0;
};

// The agents of one run, and the streams to them.
class Fleet {
 public:
  // Starting agents ends with an error as soon as `interrupted` says so.
  Fleet(const FleetSpec& spec, const std::function<bool()>& interrupted);

  const std::vector<HostSpec>& hosts() const { return hosts_; }
  Links& links() { return *links_; }

 private:
  std::vector<HostSpec> hosts_;
  std::unique_ptr<Launched> launched_;
  std::optional<Links> links_;
};

}  // namespace lockstep
