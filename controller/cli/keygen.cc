#include "controller/cli/keygen.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <filesystem>

#include "common/console.h"
#include "common/credentials.h"
#include "common/descriptor.h"
#include "common/text.h"

namespace lockstep {
namespace {

void write_key_file(const std::string& path, const std::string& pem) {
  const Descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file) throw os_error("create", path).as_bad_input();
  write_all(file.get(), pem, path);
  checked(::fsync(file.get()), "write", path);
}

ExitStatus run_keygen(const Settings& settings) {
  const std::filesystem::path directory = settings.arguments[0];
  const std::string controller = directory / "controller.pem";
  const std::string agent = directory / "agent.pem";
  std::error_code error;
  for (const std::string& path : {controller, agent}) {
    if (std::filesystem::exists(std::filesystem::symlink_status(path, error))) {
      throw bad_input(path + " exists, and keys are never replaced; give another directory");
    }
  }
  std::filesystem::create_directories(directory, error);
  if (error) throw os_error("create", directory.string(), error.value()).as_bad_input();
  const ClusterKeys keys = generate_cluster_keys();
  write_key_file(controller, keys.controller_pem);
  write_key_file(agent, keys.agent_pem);
  print_out(
      fmt::format("Keep this one here:       lockstep disk DIR --hosts HOSTS --key {}\n"
                  "Copy this to every host:  lockstep-agent --key {} --allow DIR\n",
                  printable(shell_quote(controller)), printable(shell_quote(agent))));
  return ExitStatus::kDone;
}

}  // namespace

Command keygen_command() {
  return {.name = "keygen",
          .summary = "Make a cluster's keys: controller.pem and agent.pem",
          .arguments = "DIR",
          .least_arguments = 1,
          .most_arguments = 1,
          .examples = {"lockstep keygen keys"},
          .run = run_keygen};
}

}  // namespace lockstep
