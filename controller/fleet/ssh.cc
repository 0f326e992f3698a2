#include "controller/fleet/ssh.h"

#include <fmt/format.h>
#include <netdb.h>

#include <filesystem>
#include <thread>

#include "common/error.h"
#include "common/random.h"
#include "common/text.h"

namespace lockstep {
namespace {

constexpr int kMostLoginAttempts = 8;

bool name_resolves_here(const std::string& name) {
  addrinfo* found = nullptr;
  if (::getaddrinfo(name.c_str(), nullptr, nullptr, &found) != 0) return false;
  ::freeaddrinfo(found);
  return true;
}

// Both ends of a tunnel must be named before ssh starts. These are below the kernel's own choices.
uint16_t random_tunnel_port() { return static_cast<uint16_t>(12000 + (random_word() % 20000)); }

// An sshd, often a jump host's, drops some connections when over ten are logging in at once, and a
// tunnel's port may be taken.
bool is_worth_another_login(const std::string& message, const HostSpec& host) {
  const auto says = [&](const char* words) { return message.find(words) != std::string::npos; };
  return says("Connection closed by") || says("Connection reset by") || says("local forwarding") ||
         (says("cannot listen on") && !host.address.port);
}

std::string with_login_remedy(const std::string& message, const HostSpec& host) {
  const auto says = [&](const char* words) { return message.find(words) != std::string::npos; };
  if (says("is not on this host") || says("shared libraries") || says("status 126")) {
    return message + "; install Lockstep there, or add --push";
  }
  if (says("GLIBC_")) return message + "; use the packages that deploy/portable makes";
  if (says("lockstep-agent: ") || says("deploy/portable")) return message;
  return fmt::format("{}; check that 'ssh {}' logs in without a question", message,
                     host.address.host);
}

}  // namespace

std::vector<std::string> command_words(std::string_view option, std::string_view command) {
  std::vector<std::string> words;
  bool in_word = false;
  char quote = 0;
  for (size_t at = 0; at < command.size(); ++at) {
    const char c = command[at];
    const bool parts_words = quote == 0 && std::isspace(static_cast<unsigned char>(c)) != 0;
    if (!std::exchange(in_word, !parts_words) && in_word) words.emplace_back();
    if (parts_words) continue;
    if (c == '\\' && quote != '\'' && at + 1 < command.size()) {
      words.back() += command[++at];
    } else if (c == quote || (quote == 0 && (c == '\'' || c == '"'))) {
      quote = c == quote ? '\0' : c;
    } else {
      words.back() += c;
    }
  }
  if (words.empty() || quote != 0) {
    throw bad_input(
        fmt::format("{} is empty or has an open quote; write it as for a shell", option));
  }
  return words;
}

Ssh::Ssh(std::string_view command, bool tunnel, Launcher::Patience patience)
    : command_(command_words("--ssh-command", command)),
      is_openssh_(tunnel || std::filesystem::path(command_.front()).filename() == "ssh"),
      tunnel_(tunnel),
      patience_(std::move(patience)) {}

// A host's name and login never begin with a dash, so neither can pass for an option.
std::vector<std::string> Ssh::command_for(const HostSpec& host,
                                          const std::vector<std::string>& options) const {
  std::vector<std::string> command = command_;
  if (is_openssh_) {
    // The first value of an option wins, so the user's own come before these.
    command.insert(command.end(), options.begin(), options.end());
    if (host.ssh_port) command.push_back(fmt::format("-oPort={}", *host.ssh_port));
    command.insert(command.end(),
                   {"-T", "-oBatchMode=yes", "-oRemoteCommand=none", "-oForwardX11=no", "--"});
  }
  command.push_back(host.login.empty() ? host.address.host : host.login + "@" + host.address.host);
  command.emplace_back("exec sh");
  return command;
}

// The name may be an alias that only ssh's configuration knows.
Ssh::Route Ssh::route_to(const HostSpec& host) const {
  Route route{.host_name = host.address.host, .tunnel = tunnel_};
  if (!is_openssh_) return route;
  for (const auto& line :
       split(Launcher(command_for(host, {"-G"}), patience_).read_to_end(), '\n')) {
    const std::vector<std::string> words = split_words(line);
    if (words.size() < 2) continue;
    if (words[0] == "hostname") route.host_name = words[1];
    if (words[0] == "proxyjump" || words[0] == "proxycommand") route.tunnel = true;
  }
  return route;
}

LaunchedAgent Ssh::try_start(const HostSpec& host, AgentStart start) const {
  const Route route = route_to(host);
  std::vector<std::string> options = {"-oClearAllForwardings=yes"};
  const Address entrance{.host = "127.0.0.1", .port = random_tunnel_port()};
  if (route.tunnel) {
    start.listen = {.host = "127.0.0.1", .port = host.address.port.value_or(random_tunnel_port())};
    // A shared connection would keep the forwarding after the run.
    options = {"-oExitOnForwardFailure=yes", "-oControlPath=none",
               fmt::format("-L{}:{}", entrance.with_port(), start.listen.with_port())};
  }
  Launcher launcher(command_for(host, options), patience_);
  const StartedAgent agent = start_agents(launcher, start).front();
  // The far host's idea of its address is wrong behind NAT, so it is only the second choice.
  const bool by_name = agent.identity.empty() || name_resolves_here(route.host_name);
  const std::string name = by_name ? route.host_name : parse_address(agent.identity).host;
  return {.launcher = std::move(launcher),
          .address = route.tunnel ? entrance : Address{.host = name, .port = agent.port},
          .host = name};
}

LaunchedAgent Ssh::start_agent(const HostSpec& host, AgentStart start) const {
  start.print_identity = R"(set -- $SSH_CONNECTION; echo "$3")";
  for (int attempt = 1;; ++attempt) {
    try {
      return try_start(host, start);
    } catch (const Error& error) {
      if (error.status() == ExitStatus::kInterrupted) throw;
      if (error.error_number() == ENOENT || error.error_number() == EACCES) {
        throw bad_input(
            fmt::format("cannot run {}; install an ssh client, or correct --ssh-command",
                        printable(command_.front())));
      }
      if (attempt == kMostLoginAttempts || !is_worth_another_login(error.what(), host)) {
        throw failure(with_login_remedy(error.what(), host));
      }
      std::this_thread::sleep_for(attempt * (200ms + (random_word() % 200 * 1ms)));
    }
  }
}

}  // namespace lockstep
