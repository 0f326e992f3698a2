#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/credentials.h"
#include "controller/fleet/host_list.h"
#include "controller/fleet/links.h"

namespace lockstep {

// Where a run's agents come from.
struct FleetSpec {
  enum class Launch : uint8_t { kAlreadyRunning, kLocal };

  Launch launch = Launch::kLocal;
  std::vector<HostSpec> hosts;
  // For agents that are already running; none with --insecure.
  std::optional<Credentials> credentials;
  // What agents that we start may use, besides each host's own directory.
  std::vector<std::string> allowed;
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
  explicit Fleet(const FleetSpec& spec);

  const std::vector<HostSpec>& hosts() const { return hosts_; }
  Links& links() { return *links_; }

 private:
  std::vector<HostSpec> hosts_;
  std::unique_ptr<Launched> launched_;
  std::optional<Links> links_;
};

}  // namespace lockstep
