#include "controller/run/fleet_options.h"

#include <fmt/format.h>

#include <filesystem>

#include "common/aws_settings.h"
#include "common/console.h"
#include "common/limits.h"
#include "common/target.h"
#include "common/text.h"
#include "controller/fleet/host_selector.h"
#include "controller/fleet/kubernetes.h"
#include "controller/fleet/slurm.h"
#include "controller/model/option_rules.h"

namespace lockstep {
namespace {

std::set<std::string> labels_wanted_by(const Settings& settings, const pb::PlanSpec& plan) {
  std::set<std::string> keys;
  for (const std::string& key : split(lower_case(settings.text("host-labels")), ','))
    keys.insert(key);
  for (const pb::TestSpec& test : plan.tests()) keys.merge(labels_selected_by(test.on()));
  if (plan.options().contains("hosts")) keys.merge(labels_selected_by(plan.options().at("hosts")));
  keys.erase("");
  return keys;
}

std::vector<HostSpec> read_named_hosts(const Settings& settings, const pb::PlanSpec& plan) {
  if (!settings.has("hostfile")) {
    return settings.has("hosts") ? parse_host_list(settings.text("hosts"))
                                 : allocated_slurm_hosts();
  }
  HostFileUse use{.groups = settings.text("hosts"), .labels = labels_wanted_by(settings, plan)};
  // Network tests say which of these the slow pairs cross.
  use.labels.insert({"rack", "switch"});
  if (!settings.has("launch")) {
    use.find_agents = [&](const std::vector<Address>& addresses) {
      return find_running_agents(addresses, read_controller_key(settings));
    };
  }
  HostFile file = read_host_file(settings.text("hostfile"), use);
  for (const std::string& note : file.notes) print_err("lockstep: note: " + note + "\n");
  for (const std::string& key : labels_wanted_by(settings, {})) {
    const auto has_it = [&](const HostSpec& host) { return host.labels.contains(key); };
    if (std::ranges::none_of(file.hosts, has_it))
      print_err("lockstep: note: --host-labels: no host has '" + printable(key) + "'\n");
  }
  return std::move(file.hosts);
}

FleetSpec read_launch_spec(const Settings& settings, const pb::PlanSpec& plan) {
  using Launch = FleetSpec::Launch;
  const std::string launch = settings.text("launch");
  const KubernetesSpec kubernetes{.kubectl = settings.text("kubectl"),
                                  .image = settings.text("image"),
                                  .claim = settings.text("claim"),
                                  .patch_file = settings.text("pod-patch")};
  if (launch == "kubernetes" && kubernetes.claim.empty() && kubernetes.patch_file.empty()) {
    print_err("lockstep: note: without --claim, each pod's /target is on its node's own disk\n");
  }
  const bool asks_cluster =
      launch == "kubernetes" && !settings.has("hosts") && !settings.has("hostfile");
  return {.launch = launch == "ssh"     ? Launch::kSsh
                    : launch == "slurm" ? Launch::kSlurm
                                        : Launch::kKubernetes,
          .hosts = asks_cluster ? kubernetes_nodes(kubernetes, settings.text("node-selector"))
                                : read_named_hosts(settings, plan),
          .ssh_command = settings.text("ssh-command"),
          .ssh_tunnel = settings.flag("ssh-tunnel"),
          .push = settings.flag("push"),
          .kubernetes = kubernetes};
}

std::string whole_bucket_url(Target url, const std::string& endpoints) {
  try {
    if (!endpoints.empty()) url.words["endpoint"] = read_endpoints(endpoints);
  } catch (const Error& error) {
    throw bad_input(std::string("--endpoint ") + error.what());
  }
  add_aws_defaults(url);
  if (url.endpoints().empty())
    throw bad_input(url.text() +
                    " needs the address of its server; give --endpoint URL, which for Amazon is "
                    "https://s3.REGION.amazonaws.com");
  return url.text();
}

}  // namespace

std::optional<Credentials> read_controller_key(const Settings& settings) {
  if (settings.flag("insecure")) return std::nullopt;
  if (!settings.has("key")) {
    throw bad_input(
        "running agents need a key; give --key controller.pem from 'lockstep keygen', "
        "or --insecure if they were started with it");
  }
  return load_credentials(settings.text("key"), KeyRole::kController);
}

Options fleet_options() {
  return grouped(
      "Hosts",
      {Option::count("local", "Start N private agents on this machine", kMaxHosts),
       Option::text("hosts", "LIST", "Agents: a,b:7000,node[01-16],[::1]:7000,@GROUP"),
       Option::text("hostfile", "FILE", "Agents, one a line"),
       Option::text("host-labels", "LIST",
                    "An inventory's variables, or a table's columns, to keep as labels beside rack "
                    "and switch")
           .only_for("hostfile"),
       Option::choice("launch", "Start the agents for this run", {"ssh", "slurm", "kubernetes"})
           .not_with("local", "both start the agents")
           .not_with("key insecure", "it makes keys for the run"),
       Option::flag("push", "With --launch, copy the agent to the hosts").only_with("launch"),
       Option::text("ssh-command", "COMMAND", "How to log in: 'ssh -F config'")
           .only_with("launch=ssh")
           .by_default("ssh"),
       Option::flag("ssh-tunnel", "Reach the agents through ssh, past a firewall")
           .only_with("launch=ssh"),
       Option::text("kubectl", "COMMAND", "How to reach the cluster: 'kubectl -n bench'")
           .only_with("launch=kubernetes")
           .by_default("kubectl"),
       Option::text("node-selector", "LABELS",
                    "The nodes for pods, by label (default: all that are ready)")
           .not_with("hosts hostfile", "both choose the hosts")
           .only_with("launch=kubernetes"),
       Option::text("image", "NAME",
                    "The pods' image (default: lockstep:VERSION, if the nodes have it)")
           .only_with("launch=kubernetes"),
       Option::text("claim", "NAME", "The volume claim that the pods mount at /target")
           .only_with("launch=kubernetes"),
       Option::text("pod-patch", "FILE", "A patch for the pods, such as a user or tolerations")
           .only_with("launch=kubernetes"),
       Option::text("key", "FILE", "controller.pem from 'lockstep keygen'")
           .not_with("insecure", "that uses no key"),
       Option::flag("insecure", "Reach agents with no key, unencrypted"),
       Option::count("min-hosts",
                     "Refuse to run with fewer hosts, as when a name in DNS lacks some", kMaxHosts),
       Option::flag("keep-going", "If a host is lost, go on with the others"),
       Option::duration("silence-timeout", "Give up on a host that says nothing for this long", 1s,
                        1h)
           .by_default("30s"),
       Option::duration("stall-timeout", "Give up on I/O that makes no headway for this long",
                        500ms)
           .by_default("2m")});
}

FleetSpec read_fleet_spec(const Settings& settings, size_t default_local_agents,
                          const pb::PlanSpec& plan) {
  const auto sources = std::ranges::count_if(std::array{"local", "hosts", "hostfile"},
                                             [&](const char* name) { return settings.has(name); });
  const bool picks_groups = settings.has("hostfile") && settings.text("hosts").starts_with('@');
  if (sources > (picks_groups ? 2 : 1)) {
    throw bad_input("give only one of --local, --hosts and --hostfile");
  }
  refuse_conflicts(settings);
  if (settings.meets("launch=ssh") && sources == 0)
    throw bad_input("--launch ssh needs hosts; add --hosts or --hostfile");
  if (settings.has("launch")) {
    FleetSpec spec = read_launch_spec(settings, plan);
    take_patience(settings, spec);
    return spec;
  }
  FleetSpec spec;
  if (settings.has("hosts") || settings.has("hostfile")) {
    spec.launch = FleetSpec::Launch::kAlreadyRunning;
    spec.hosts = read_named_hosts(settings, plan);
    spec.credentials = read_controller_key(settings);
    return spec;
  }
  const size_t count = settings.has("local") ? settings.number("local") : default_local_agents;
  for (size_t number = 1; number <= count; ++number) {
    spec.hosts.push_back({.name = fmt::format("local-{}", number), .address = {"127.0.0.1"}});
  }
  return spec;
}

void take_patience(const Settings& settings, FleetSpec& fleet) {
  fleet.silence_timeout = settings.duration("silence-timeout");
  fleet.keep_going = settings.flag("keep-going");
}

Patience read_patience(const Settings& settings) {
  return {.silence = settings.duration("silence-timeout"),
          .stall = settings.duration("stall-timeout"),
          .keep_going = settings.flag("keep-going")};
}

Option endpoint_option() {
  return Option::text("endpoint", "URL",
                      "The servers of an s3:// TARGET (default: AWS_ENDPOINT_URL)",
                      Option::Reach::kHosts)
      .repeated()
      .in("Hosts");
}

std::string absolute_target(const std::string& target, const std::string& endpoints) {
  if (target.empty()) throw bad_input("the TARGET is empty; give a directory");
  if (kind_of(target).holds_objects) return whole_bucket_url(parse_target(target), endpoints);
  if (kind_of(target).is_url()) return parse_target(target).text();
  if (is_endpoint(target))
    throw bad_input(
        "a TARGET cannot be a web address; write s3://BUCKET/PREFIX, and give the address with "
        "--endpoint");
  if (const size_t joint = target.find("://"); joint < target.find('/')) {
    throw bad_input(fmt::format("Lockstep has no client for {}; mount it, and give that directory",
                                target.substr(0, joint + 3)));
  }
  const size_t colon = target.find(":/");
  if (std::error_code ignored;
      colon < target.find('/') && !std::filesystem::exists(target, ignored)) {
    throw bad_input(fmt::format("{} looks like an NFS export; give its mount point, or nfs://{}{}",
                                target, target.substr(0, colon), target.substr(colon + 1)));
  }
  // Not normalised: "link/.." means what the host's own file system says that it means.
  std::string path =
      target == "." ? std::filesystem::current_path() : std::filesystem::absolute(target);
  while (path.size() > 1 && path.ends_with('/')) path.pop_back();
  return path;
}

}  // namespace lockstep
