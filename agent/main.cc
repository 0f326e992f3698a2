#include <CLI/CLI.hpp>
#include <csignal>
#include <filesystem>
#include <iostream>

#include "agent/runner/reports.h"
#include "agent/runner/runner.h"
#include "agent/service/copies.h"
#include "agent/service/log.h"
#include "agent/service/runner_process.h"
#include "agent/service/server.h"
#include "common/descriptor.h"
#include "common/error.h"
#include "common/grants.h"
#include "common/thread_room.h"
#include "common/version.h"

namespace lockstep {
namespace {

struct AgentFlags {
  ServerConfig server;
  std::vector<std::string> allowed;
  std::vector<std::string> remountable;
  std::vector<std::string> overwritable;
  std::string log_level = "info";
  int copies = 0;
  bool runner = false;
  std::string journal;
};

void define_flags(CLI::App& app, AgentFlags& flags) {
  ServerConfig& server = flags.server;
  app.set_version_flag("--version", "lockstep-agent " + release_version());
  app.add_option("--listen", server.listen, "Where to listen (default: every address, port 7440)")
      ->type_name("ADDRESS:PORT");
  auto* key = app.add_option("--key", server.key_file, "agent.pem from 'lockstep keygen'")
                  ->type_name("FILE");
  app.add_flag("--insecure", server.insecure, "Serve anyone who can reach the port, unencrypted")
      ->excludes(key);
  app.add_option("--allow", flags.allowed,
                 "Let runs use files beneath DIR, or nfs://server/export; repeat it for more")
      ->type_name("DIR");
  app.add_option("--allow-remount", flags.remountable,
                 "Let --remount unmount and mount this fstab entry")
      ->type_name("MOUNT_POINT")
      ->check(CLI::ExistingDirectory.description(""));
  app.add_option("--allow-overwrite", flags.overwritable,
                 "Let --overwrite write to this file or device")
      ->type_name("PATH")
      ->check(CLI::ExistingFile.description(""));
  app.add_option("--log-level", flags.log_level, "How much to log on standard error")
      ->check(CLI::IsMember({"debug", "info", "warn", "error", "off"}));
  app.add_flag("--exit-with-stdin", server.exit_with_stdin, "Stop when standard input closes");
  app.add_option("--state-dir", server.state_directory,
                 "Where to note what a restart must clear up (default: /var/tmp)")
      ->type_name("DIR")
      ->check(CLI::ExistingDirectory.description(""));
  // Only Lockstep itself passes these.
  app.add_option("--launched", server.launcher_silence_ms)->group("");
  app.add_option("--journal", flags.journal)->group("");
  app.add_option("--connected-fd", server.connected_fd)->group("");
  app.add_option("--copies", flags.copies)->group("")->needs("--connected-fd");
  app.add_flag("--runner", flags.runner)->group("");
  app.footer(
      "Example:\n  lockstep-agent --listen 0.0.0.0:7440 --key keys/agent.pem --allow /mnt/nfs");
}

int run_agent(int argc, char** argv) {
  CLI::App app("Runs benchmarks on this host for a Lockstep controller.", "lockstep-agent");
  AgentFlags flags;
  define_flags(app, flags);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    throw bad_input(std::string(error.what()) + "; see 'lockstep-agent --help'");
  }
  // A log that cannot be written is no reason to stop.
  for (const int number : {SIGPIPE, SIGXFSZ}) std::signal(number, SIG_IGN);
  spare_address_space();
  raise_descriptor_limit();
  for (const std::string& point : flags.remountable) {
    flags.allowed.push_back(kRemountGrant + std::filesystem::absolute(point).string());
  }
  for (const std::string& path : flags.overwritable) {
    flags.allowed.push_back(kOverwriteGrant + std::filesystem::absolute(path).string());
  }
  const Permissions permissions(flags.allowed);
  if (flags.runner) serve_as_runner(permissions, flags.journal);
  if (flags.copies > 0) {
    fork_into_copies(flags.server.connected_fd, flags.copies);
    RunnerProcess::fork_ahead(permissions);
  }

  const AgentLog log(flags.log_level);
  serve_controllers(flags.server, permissions);
  return 0;
}

}  // namespace
}  // namespace lockstep

int main(int argc, char** argv) {
  try {
    return lockstep::run_agent(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "lockstep-agent: " << lockstep::failure_report(error).failure().message() << '\n';
    return static_cast<int>(lockstep::status_of(error));
  }
}
