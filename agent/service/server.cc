#include "agent/service/server.h"

#include <fcntl.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/server_posix.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <spdlog/spdlog.h>
#include <sys/signalfd.h>

#include <csignal>

#include "agent/probes/kernel_text.h"
#include "agent/service/reception.h"
#include "common/address.h"
#include "common/credentials.h"
#include "common/descriptor.h"
#include "common/error.h"
#include "common/launch_protocol.h"
#include "common/lean_stream.h"
#include "common/text.h"
#include "common/thread_room.h"
#include "common/transport.h"
#include "common/version.h"
#include "proto/agent.grpc.pb.h"

namespace lockstep {
namespace {

class AgentService final : public pb::Agent::Service {
 public:
  explicit AgentService(Reception& reception) : reception_(reception) {}

  // The synchronous API, because the callback API's threads nap for 100 ms when idle, which would
  // spoil a clock probe.
  grpc::Status Run(grpc::ServerContext* context,
                   grpc::ServerReaderWriter<pb::Report, pb::Command>* stream) override {
    std::mutex one_writer;
    reception_.serve({.receive = [&](pb::Command& command) { return stream->Read(&command); },
                      .send =
                          [&](const pb::Report& report) {
                            const std::scoped_lock lock(one_writer);
                            stream->Write(report);
                          },
                      .cut = [&] { context->TryCancel(); }});
    return grpc::Status::OK;
  }

 private:
  Reception& reception_;
};

bool is_launched(const ServerConfig& config) { return config.launcher_silence_ms > 0; }

Credentials receive_launch_key(int silence_ms) {
  constexpr size_t kLongestKey = 65536;
  std::string pem;
  for (char c = 0; !pem.ends_with(kEndOfLaunchKey); pem += c) {
    if (pem.size() > kLongestKey || !wait_readable(STDIN_FILENO, silence_ms) ||
        ::read(STDIN_FILENO, &c, 1) != 1) {
      throw failure("no key came on standard input; check that the launcher passes it on");
    }
  }
  return parse_credentials(pem, KeyRole::kAgent, "standard input");
}

std::shared_ptr<grpc::ServerCredentials> server_credentials(const ServerConfig& config) {
  if (config.insecure) return grpc::InsecureServerCredentials();
  if (config.key_file.empty() && !is_launched(config)) {
    throw bad_input(
        "an agent opens a port only with a key; give --key agent.pem from 'lockstep keygen', or "
        "--insecure to serve anyone");
  }
  const Credentials key = is_launched(config) ? receive_launch_key(config.launcher_silence_ms)
                                              : load_credentials(config.key_file, KeyRole::kAgent);
  grpc::SslServerCredentialsOptions tls(GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  tls.pem_root_certs = key.authority;
  tls.pem_key_cert_pairs.push_back({key.private_key, key.certificate});
  return grpc::SslServerCredentials(tls);
}

// A path that silently drops large packets is a thing to report, so the connection that reports it
// keeps to the least that IPv6 allows. Both directions obey the listener's limit. gRPC does not
// hand out its sockets, and nothing else in this process listens.
void keep_segments_small() {
  constexpr int kSegmentBytes = 1200;
  for (const std::string& name : sysfs_names("/proc/self/fd")) {
    const int descriptor = std::stoi(name);
    int listens = 0;
    socklen_t size = sizeof listens;
    if (::getsockopt(descriptor, SOL_SOCKET, SO_ACCEPTCONN, &listens, &size) == 0 && listens != 0) {
      ::setsockopt(descriptor, IPPROTO_TCP, TCP_MAXSEG, &kSegmentBytes, sizeof kSegmentBytes);
    }
  }
}

std::unique_ptr<grpc::Server> start_server(const ServerConfig& config, AgentService& service) {
  configure_grpc();
  // Nobody but its controller can reach a private agent, and these cost threads.
  if (config.connected_fd < 0) {
    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  }
  grpc::ServerBuilder builder;
  builder.RegisterService(&service);
  builder.SetMaxReceiveMessageSize(kMaxMessageBytes);
  // Otherwise two agents could bind one port and share its connections.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  for (const auto& [name, value] : lean_stream_arguments()) builder.AddChannelArgument(name, value);

  if (config.connected_fd >= 0) {
    auto server = builder.BuildAndStart();
    checked(::fcntl(config.connected_fd, F_SETFL, O_NONBLOCK), "use the controller's socket");
    grpc::AddInsecureChannelFromFd(server.get(), config.connected_fd);
    return server;
  }
  Address address = parse_address(config.listen.starts_with(':') && !config.listen.starts_with("::")
                                      ? "[::]" + config.listen
                                      : config.listen);
  int port = 0;
  builder.AddListeningPort(address.with_port(), server_credentials(config), &port);
  auto server = builder.BuildAndStart();
  if (!server || port == 0) {
    throw failure("cannot listen on " + address.with_port() +
                  "; check that the address is this host's and that the port is free");
  }
  keep_segments_small();
  address.port = port;
  if (is_launched(config)) {
    write_all(STDOUT_FILENO, fmt::format("{}port {}\n", kLaunchMarker, port), "standard output");
  }
  spdlog::info("lockstep-agent {} listening on {} {}", release_version(), address.with_port(),
               config.insecure ? "with no authentication" : "with mutual TLS");
  return server;
}

// Must come before any thread starts, so that every thread inherits the mask.
Descriptor catch_stop_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGTERM, SIGINT, SIGHUP}) sigaddset(&signals, number);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return Descriptor(checked(::signalfd(-1, &signals, SFD_CLOEXEC), "catch signals"));
}

void wait_for_stop(const Descriptor& signals, const ServerConfig& config) {
  const bool exit_with_stdin = config.exit_with_stdin || is_launched(config);
  // Across a partition standard input never closes, so silence must do as well.
  const int patience_ms = is_launched(config) ? config.launcher_silence_ms : -1;
  std::array<pollfd, 2> watched{{{.fd = signals.get(), .events = POLLIN},
                                 {.fd = exit_with_stdin ? STDIN_FILENO : -1, .events = POLLIN}}};
  while (true) {
    const int ready = ::poll(watched.data(), watched.size(), patience_ms);
    if (ready == 0) return;
    if (ready < 0) continue;
    char ignored = 0;
    if (watched[0].revents != 0 || ::read(STDIN_FILENO, &ignored, 1) <= 0) return;
  }
}

}  // namespace

void serve_controllers(const ServerConfig& config, const Permissions& permissions) {
  const Descriptor signals = catch_stop_signals();
  // A thousand private agents may start at once, and each would read every journal.
  Reception reception(permissions, config.connected_fd < 0 ? config.state_directory : "");
  reception.clear_last_life();
  require_thread_room(threads_of_an_agent());
  AgentService service(reception);
  const auto server = start_server(config, service);
  spdlog::info("runs may use {}", permissions.allowed().empty()
                                      ? "no files, since no --allow was given"
                                      : printable(join(permissions.allowed(), ", ")));
  wait_for_stop(signals, config);
  spdlog::info("stopping");
  server->Shutdown(std::chrono::system_clock::now());
}

}  // namespace lockstep
