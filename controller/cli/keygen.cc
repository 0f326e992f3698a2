#include "controller/cli/keygen.h"

#include <fmt/format.h>

#include <filesystem>

#include "common/console.h"
#include "common/text.h"
#include "controller/remote/keys.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

bool key_exists(const fs::path& path) {
  std::error_code absent;
  return fs::exists(fs::symlink_status(path, absent));
}

std::string shown_key(const fs::path& path) { return printable(shell_quote(path.string())); }

void add_service_keys(const fs::path& directory, const Settings& settings) {
  make_service_keys(directory, settings.has("names") ? split(settings.text("names"), ',')
                                                     : std::vector<std::string>());
  print_out(
      fmt::format("For a service:            lockstep serve --key {} --agent-key {}\n"
                  "and for you as its user:  lockstep runs --server ADDRESS --key {}\n",
                  shown_key(directory / "server.pem"), shown_key(directory / "controller.pem"),
                  shown_key(directory / "user.pem")));
}

void add_cluster_keys(const fs::path& directory) {
  const ClusterKeys keys = generate_cluster_keys();
  write_key_file(directory / "controller.pem", keys.controller_pem);
  write_key_file(directory / "agent.pem", keys.agent_pem);
  print_out(
      fmt::format("Keep this one here:       lockstep disk DIR --hosts HOSTS --key {}\n"
                  "Copy this to every host:  lockstep-agent --key {} --allow DIR\n",
                  shown_key(directory / "controller.pem"), shown_key(directory / "agent.pem")));
}

ExitStatus run_keygen(const Settings& settings) {
  const fs::path directory = settings.arguments[0];
  if (settings.has("user")) {
    if (!key_exists(directory / "issuer.pem")) {
      throw bad_input(
          fmt::format("{} has no service's keys; make them with 'lockstep keygen {} "
                      "--service'",
                      directory.string(), shown_key(directory)));
    }
    print_out(fmt::format("Give this to its user:    lockstep runs --server ADDRESS --key {}\n",
                          shown_key(make_user_key(directory, settings.text("user")))));
    return ExitStatus::kDone;
  }
  std::vector<std::string> names = {"issuer.pem", "server.pem", "user.pem"};
  if (!settings.flag("service")) names.insert(names.begin(), {"controller.pem", "agent.pem"});
  for (const std::string& name : names) {
    if (!key_exists(directory / name)) continue;
    throw bad_input((directory / name).string() +
                    " exists, and keys are never replaced; give another directory");
  }
  std::error_code error;
  fs::create_directories(directory, error);
  if (error) throw os_error("create", directory.string(), error.value()).as_bad_input();
  if (!settings.flag("service")) add_cluster_keys(directory);
  add_service_keys(directory, settings);
  return ExitStatus::kDone;
}

}  // namespace

Command keygen_command() {
  return {
      .name = "keygen",
      .summary = "Make a cluster's keys, and those of a service and its users",
      .arguments = "DIR",
      .least_arguments = 1,
      .most_arguments = 1,
      .options =
          {Option::flag("service", "Only a service's keys, beside a cluster's that are there")
               .in("Service"),
           Option::text("names", "LIST", "The server's names in a browser, besides this host's own")
               .in("Service"),
           Option::text("user", "NAME", "Only one more user's key, as NAME.pem").in("Service")},
      .examples = {"lockstep keygen keys", "lockstep keygen keys --user alice"},
      .run = run_keygen};
}

}  // namespace lockstep
