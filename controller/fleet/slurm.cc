#include "controller/fleet/slurm.h"

#include <fmt/format.h>

#include <cstdlib>
#include <map>

#include "common/error.h"
#include "common/text.h"

namespace lockstep {
namespace {

// A node's name need not be one that DNS knows.
std::map<std::string, std::string> slurm_node_addresses(const std::string& nodes,
                                                        const Launcher::Patience& patience) {
  Launcher sinfo({"sinfo", "--all", "--noheader", "--Node", "--nodes=" + nodes, "--format=%N %o"},
                 patience);
  std::map<std::string, std::string> addresses;
  for (const std::string& line : split(sinfo.read_to_end(), '\n')) {
    if (const auto words = split_words(line); words.size() == 2) addresses[words[0]] = words[1];
  }
  return addresses;
}

// Slurm numbers its tasks in the allocation's order, whatever order they were asked for in.
std::vector<std::string> in_allocation_order(const std::vector<HostSpec>& hosts) {
  std::map<std::string, bool> allocated;
  for (const HostSpec& host : hosts) allocated[host.address.host] = false;
  std::vector<std::string> nodes;
  for (const HostSpec& node : allocated_slurm_hosts()) {
    if (!allocated.contains(node.name)) continue;
    allocated[node.name] = true;
    nodes.push_back(node.name);
  }
  for (const auto& [name, found] : allocated) {
    if (!found) {
      throw bad_input(name + " is not in this Slurm allocation; leave it out, or name no hosts");
    }
  }
  if (nodes.size() != hosts.size()) throw bad_input("a node is listed twice; name each once");
  return nodes;
}

std::vector<std::string> srun_command(const std::string& nodes, size_t count) {
  // The step gets all of the job's CPUs on each node, beside any step that this process is in, and
  // one agent's end must not end the others. Each flag overrides a variable that sbatch may set.
  return {"srun",
          "--job-name=lockstep-agent",
          "--nodelist=" + nodes,
          fmt::format("--nodes={}", count),
          fmt::format("--ntasks={}", count),
          "--ntasks-per-node=1",
          "--distribution=block",
          "--whole",
          "--overlap",
          "--cpu-bind=none",
          "--mpi=none",
          "--no-kill",
          "--kill-on-bad-exit=0",
          "--wait=0",
          "--input=all",
          "--export=ALL",
          "--label",
          "/bin/sh"};
}

// These describe the job's own tasks, or a user's taste in listings. No flag cancels them, and they
// would narrow the step, contradict its flags, or send its output elsewhere.
void forget_slurm_task_settings() {
  for (const char* name : {"SLURM_CPUS_PER_TASK",
                           "SRUN_CPUS_PER_TASK",
                           "SLURM_TRES_PER_TASK",
                           "SLURM_CPUS_PER_GPU",
                           "SLURM_NTASKS_PER_GPU",
                           "SLURM_NTASKS_PER_TRES",
                           "SLURM_NTASKS_PER_CORE",
                           "SLURM_NTASKS_PER_SOCKET",
                           "SLURM_GPUS_PER_TASK",
                           "SLURM_GPU_BIND",
                           "SLURM_TRES_BIND",
                           "SLURM_MEM_BIND",
                           "SLURM_THREADS_PER_CORE",
                           "SLURM_HINT",
                           "SLURM_EXACT",
                           "SLURM_EXCLUSIVE",
                           "SLURM_HOSTFILE",
                           "SLURM_STDOUTMODE",
                           "SLURM_STDERRMODE",
                           "SRUN_OUTPUT",
                           "SRUN_ERROR",
                           "SINFO_PARTITION"}) {
    ::unsetenv(name);
  }
}

}  // namespace

std::vector<HostSpec> allocated_slurm_hosts() {
  const char* nodes = std::getenv("SLURM_JOB_NODELIST");
  if (nodes == nullptr) {
    throw bad_input("--launch slurm needs an allocation; run it inside salloc or sbatch");
  }
  return parse_host_list(nodes);
}

SlurmAgents start_slurm_agents(const std::vector<HostSpec>& hosts, AgentStart start,
                               const Launcher::Patience& patience) {
  const std::vector<std::string> nodes = in_allocation_order(hosts);
  forget_slurm_task_settings();
  // The variable is already in ranges, which keeps a large allocation within one argument.
  const char* whole_list = std::getenv("SLURM_JOB_NODELIST");
  const bool takes_all = whole_list != nullptr && nodes.size() == allocated_slurm_hosts().size();
  const std::string node_list = takes_all ? whole_list : join(nodes, ",");
  const auto addresses = slurm_node_addresses(node_list, patience);

  start.print_identity = R"(echo "$SLURMD_NODENAME")";
  SlurmAgents started{.launcher = Launcher(srun_command(node_list, nodes.size()), patience, nodes)};
  std::map<std::string, uint16_t> ports;
  for (const StartedAgent& agent : start_agents(started.launcher, start)) {
    ports[agent.identity] = agent.port;
  }
  for (const HostSpec& host : hosts) {
    const std::string& node = host.address.host;
    if (!ports.contains(node) && !started.launcher.failures().contains(node)) {
      throw failure("srun placed no agent on this node; check it with sinfo").on_host(host.name);
    }
    started.addresses.push_back(
        {.host = addresses.contains(node) ? addresses.at(node) : node, .port = ports[node]});
  }
  return started;
}

}  // namespace lockstep
