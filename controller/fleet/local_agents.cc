#include "controller/fleet/local_agents.h"

#include <fcntl.h>

#include <algorithm>
#include <filesystem>
#include <list>

#include "common/child_process.h"
#include "common/error.h"
#include "common/thread_room.h"

namespace lockstep {
namespace {

// A small fleet gains little by forking, and is easier to follow in ps without it.
constexpr size_t kMostStartedSingly = 16;
constexpr size_t kAgentsForkedFromOne = 32;

class LocalAgents final : public Launched {
 public:
  explicit LocalAgents(const FleetSpec& spec) {
    // A private agent has nowhere to say that it cannot start.
    require_task_room((spec.hosts.size() + 1) * threads_of_an_agent());
    std::vector<std::string> command = {agent_program(),     "--connected-fd", "3",
                                        "--exit-with-stdin", "--log-level",    "off"};
    for (const std::string& path : spec.allowed) command.insert(command.end(), {"--allow", path});
    const Descriptor nowhere(
        checked(::open("/dev/null", O_WRONLY | O_CLOEXEC), "open", "/dev/null"));
    const size_t count = std::ranges::count(spec.hosts, false, &HostSpec::observes);
    const size_t batch = count > kMostStartedSingly ? kAgentsForkedFromOne : 1;
    for (size_t started = 0; started < count; started += batch) {
      start_agents(command, std::min(batch, count - started), nowhere.get());
    }
  }
  LocalAgents(const LocalAgents&) = delete;
  LocalAgents& operator=(const LocalAgents&) = delete;

  ~LocalAgents() override {
    lifeline_.second.reset();
    const Instant deadline = monotonic_now() + 1s;
    for (ChildProcess& agent : agents_) agent.wait_until(deadline);
  }

  std::vector<Endpoint> take_endpoints() override { return std::move(endpoints_); }

 private:
  void start_agents(std::vector<std::string> command, size_t count, int nowhere) {
    // A runner that is stuck must not hold open a pipe that our own caller is reading.
    std::map<int, int> descriptors = {
        {STDIN_FILENO, lifeline_.first.get()}, {STDOUT_FILENO, nowhere}, {STDERR_FILENO, nowhere}};
    std::vector<Descriptor> theirs;
    while (theirs.size() < count) {
      DescriptorPair sockets = make_socket_pair();
      descriptors[static_cast<int>(descriptors.size())] = sockets.second.get();
      theirs.push_back(std::move(sockets.second));
      endpoints_.push_back({.socket = std::move(sockets.first)});
    }
    if (count > 1) command.insert(command.end(), {"--copies", std::to_string(count)});
    agents_.emplace_back(command, descriptors);
  }

  DescriptorPair lifeline_ = make_pipe();
  std::list<ChildProcess> agents_;
  std::vector<Endpoint> endpoints_;
};

}  // namespace

std::string agent_program() {
  std::string path = std::filesystem::path(own_executable()).replace_filename("lockstep-agent");
  if (::access(path.c_str(), X_OK) != 0) {
    throw failure("cannot find " + path + "; install lockstep-agent beside lockstep");
  }
  return path;
}

std::unique_ptr<Launched> launch_local_agents(const FleetSpec& spec) {
  return std::make_unique<LocalAgents>(spec);
}

}  // namespace lockstep
