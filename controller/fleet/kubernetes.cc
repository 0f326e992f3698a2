#include "controller/fleet/kubernetes.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <thread>

#include "common/error.h"
#include "common/launch_protocol.h"
#include "common/random.h"
#include "common/text.h"
#include "common/units.h"
#include "controller/fleet/pod_manifest.h"

namespace lockstep {
namespace {

// Time to pull an image and attach a volume.
constexpr Nanos kTimeToStartPod = 5min;

// Says which port kubectl chose, and ends kubectl when its own input closes.
constexpr std::string_view kForwardScript = R"sh(exec 3<&0
{{ "$@" </dev/null 2>&1 & cat <&3 >/dev/null; kill $!; }} | while read -r line; do
  case $line in
    "Forwarding from 127.0.0.1:"*) line=${{line#*:}}; echo "{0}port ${{line%% *}}" ;;
    error:*) echo "$line"; echo "{0}ended 1" ;;
  esac
done)sh";

std::vector<std::string> kubectl_command(const KubernetesSpec& spec,
                                         const std::vector<std::string>& arguments) {
  std::vector<std::string> command = command_words("--kubectl", spec.kubectl);
  command.insert(command.end(), arguments.begin(), arguments.end());
  return command;
}

std::string ask_kubectl(const std::vector<std::string>& command, const Launcher::Patience& patience,
                        std::string_view input = {}) {
  try {
    Launcher kubectl(command, patience);
    kubectl.send(input);
    return kubectl.read_to_end();
  } catch (const Error& error) {
    if (error.status() == ExitStatus::kInterrupted) throw;
    if (error.error_number() == ENOENT || error.error_number() == EACCES) {
      throw bad_input(fmt::format("cannot run {}; install kubectl, or correct --kubectl",
                                  printable(command.front())));
    }
    throw failure(std::string(error.what()) + "; choose the cluster and namespace with --kubectl");
  }
}

// A JSONPath that prints each item's fields on a line, and the reader of those lines. kubectl's
// warnings come between them.
std::string jsonpath_of(const std::vector<std::string>& fields) {
  return fmt::format(R"(--output=jsonpath={{range .items[*]}}row|{{{}}}{{"\n"}}{{end}})",
                     join(fields, "}|{"));
}

std::vector<std::vector<std::string>> kubectl_rows(const std::string& text, size_t fields) {
  std::vector<std::vector<std::string>> rows;
  for (const std::string& line : split(text, '\n')) {
    if (!line.starts_with("row|")) continue;
    rows.emplace_back(split(line.substr(4), '|')).resize(fields);
  }
  return rows;
}

// A pod, such as a CI job's, may have a kubeconfig for another cluster than its own.
bool is_inside_cluster(const KubernetesSpec& spec, const Launcher::Patience& patience) {
  const char* own = std::getenv("KUBERNETES_SERVICE_HOST");
  if (own == nullptr) return false;
  std::string servers = spec.kubectl;
  try {
    servers +=
        ask_kubectl(kubectl_command(spec, {"config", "view", "--minify",
                                           "--output=jsonpath={.clusters[0].cluster.server}"}),
                    patience);
  } catch (const Error& error) {
    // With no kubeconfig, kubectl takes the pod's own cluster.
    if (error.status() == ExitStatus::kInterrupted) throw;
  }
  const size_t url = servers.find("://");
  if (url == std::string::npos) return true;
  const std::string server = servers.substr(url + 3);
  return server.starts_with(std::string(own) + ":") || trim(server) == own ||
         server.starts_with("kubernetes.default");
}

Error pod_failure(const std::string& trouble) {
  return failure(trouble + "; check the node, --image and --claim");
}

ChildProcess start_sweeper(std::vector<std::string> deletion, int lifeline) {
  const Descriptor nowhere(checked(::open("/dev/null", O_WRONLY | O_CLOEXEC), "open", "/dev/null"));
  deletion.insert(deletion.begin(),
                  {"sh", "-c", R"(trap '' HUP INT TERM; cat >/dev/null; exec "$@")", "sh"});
  return {deletion, {{0, lifeline}, {1, nowhere.get()}, {2, nowhere.get()}}};
}

}  // namespace

std::vector<HostSpec> kubernetes_nodes(const KubernetesSpec& spec, const std::string& selector) {
  const std::string format =
      jsonpath_of({".metadata.name", R"(.status.conditions[?(@.type=="Ready")].status)",
                   ".spec.taints[*].effect"});
  const std::string listing = ask_kubectl(
      kubectl_command(spec, {"get", "nodes", "--selector=" + selector, format}), {.silence = 60s});
  std::vector<HostSpec> hosts;
  for (const auto& row : kubectl_rows(listing, 3)) {
    // A node that was asked for must fail the run by name, not drop out of it unseen.
    const bool closed = std::ranges::any_of(
        split_words(row[2]), [](const std::string& taint) { return taint.starts_with("No"); });
    if (selector.empty() && (row[1] != "True" || closed)) continue;
    hosts.push_back({.name = row[0], .address = {.host = row[0]}});
  }
  if (hosts.empty()) {
    throw bad_input(selector.empty()
                        ? "no node is ready and free of taints; name some with --hosts"
                        : "no node matches --node-selector; see 'kubectl get nodes --show-labels'");
  }
  return hosts;
}

AgentPods::Sweeper::Sweeper(const std::vector<std::string>& deletion)
    : process_(start_sweeper(deletion, lifeline_.first.get())) {}

AgentPods::Sweeper::~Sweeper() {
  lifeline_.second.reset();
  if (!process_.wait_until(monotonic_now() + 10s)) process_.abandon();
}

AgentPods::AgentPods(KubernetesSpec spec, const std::vector<HostSpec>& hosts,
                     Launcher::Patience patience)
    : spec_(std::move(spec)),
      patience_(std::move(patience)),
      run_(random_hex(8)),
      sweeper_(kubectl({"delete", "pods", selector(), "--wait=false", "--request-timeout=5m"})),
      pods_(hosts.size()),
      is_own_cluster_(is_inside_cluster(spec_, patience_)) {
  create(hosts);
  await_pods(hosts);
}

std::vector<std::string> AgentPods::kubectl(const std::vector<std::string>& arguments) const {
  return kubectl_command(spec_, arguments);
}

std::string AgentPods::pod_name(size_t index) const {
  return fmt::format("lockstep-{}-{}", run_, index);
}

std::string AgentPods::selector() const { return fmt::format("--selector={}={}", kRunLabel, run_); }

void AgentPods::create(const std::vector<HostSpec>& hosts) const {
  std::string manifests;
  for (size_t index = 0; index < hosts.size(); ++index) {
    manifests += pod_manifest(spec_, pod_name(index), run_, hosts[index].address.host);
  }
  if (!spec_.patch_file.empty()) {
    manifests = ask_kubectl(kubectl({"patch", "--local", "--filename=-", "--output=json",
                                     "--patch-file=" + spec_.patch_file}),
                            patience_, manifests);
  }
  // kubectl makes a few pods a second.
  Launcher::Patience for_all = patience_;
  for_all.silence += static_cast<int64_t>(hosts.size()) * 250ms;
  ask_kubectl(kubectl({"create", "--filename=-"}), for_all, manifests);
}

void AgentPods::read_pods(Nanos waited) {
  const std::string format =
      jsonpath_of({".metadata.name", ".status.phase", ".status.podIP",
                   ".status.containerStatuses[0].state.*.reason",
                   R"(.status.conditions[?(@.reason=="Unschedulable")].message)", ".status.message",
                   ".status.containerStatuses[0].state.*.message"});
  const std::string listing = ask_kubectl(kubectl({"get", "pods", selector(), format}), patience_);
  std::ranges::fill(pods_, Pod{});
  for (const auto& row : kubectl_rows(listing, 7)) {
    const size_t index = parse_count(row[0].substr(row[0].rfind('-') + 1));
    if (index >= pods_.size()) continue;
    if (row[1] == "Running" && !row[2].empty()) {
      pods_[index] = {.address = row[2], .trouble = "", .hopeless = false};
      continue;
    }
    const std::string words = fmt::format("{} {} {} {} {}", row[1], row[3], row[4], row[5], row[6]);
    const bool coming = row[1] == "Running" ||
                        (row[1] == "Pending" && (row[3].empty() || row[3] == "ContainerCreating" ||
                                                 row[3] == "PodInitializing"));
    pods_[index] = {
        .trouble = "its pod did not start: " + printable(join(split_words(words), " ")),
        .hopeless = !coming || waited > (row[4].empty() ? kTimeToStartPod : patience_.silence)};
  }
}

void AgentPods::await_pods(const std::vector<HostSpec>& hosts) {
  const auto is_coming = [](const Pod& pod) { return pod.address.empty() && !pod.hopeless; };
  for (const Instant began = monotonic_now();; std::this_thread::sleep_for(500ms)) {
    read_pods(monotonic_now() - began);
    const size_t failed = std::ranges::find_if(pods_, &Pod::hopeless) - pods_.begin();
    if (failed < pods_.size() && !patience_.keep_going) {
      throw pod_failure(pods_[failed].trouble).on_host(hosts[failed].name);
    }
    if (std::ranges::none_of(pods_, is_coming)) return;
  }
}

LaunchedAgent AgentPods::start_agent(size_t index, const AgentStart& start) const {
  const Pod& pod = pods_[index];
  if (pod.hopeless) throw pod_failure(pod.trouble);
  Launcher shell(kubectl({"attach", "--stdin", "--quiet", "--container=agent", pod_name(index)}),
                 patience_);
  shell.send("\n");
  const uint16_t port = start_agents(shell, start).front().port;
  LaunchedAgent agent{
      .launcher = std::move(shell), .address = {pod.address, port}, .host = pod.address};
  // Only from inside the cluster can a pod's own address be counted on.
  if (is_own_cluster_) return agent;
  std::vector<std::string> forward =
      kubectl({"port-forward", "--address=127.0.0.1", pod_name(index), fmt::format(":{}", port)});
  forward.insert(forward.begin(), {"sh", "-c", fmt::format(kForwardScript, kLaunchMarker), "sh"});
  agent.tunnel.emplace(forward, patience_);
  agent.address = {"127.0.0.1",
                   static_cast<uint16_t>(parse_count(agent.tunnel->expect("port")[0]))};
  return agent;
}

}  // namespace lockstep
