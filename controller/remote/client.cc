#include "controller/remote/client.h"

#include <fmt/format.h>
#include <grpcpp/create_channel.h>

#include <cstdlib>

#include "common/address.h"
#include "common/error.h"
#include "common/text.h"
#include "common/this_host.h"
#include "common/transport.h"
#include "controller/remote/keys.h"
#include "proto/service.grpc.pb.h"

namespace lockstep {
namespace {

constexpr auto kCallPatience = 60s;
constexpr int kConnectPatienceMs = 10'000;
constexpr int kClientKeepaliveMs = 10'000;

std::shared_ptr<grpc::ChannelCredentials> channel_credentials(const Settings& settings) {
  if (settings.has("key") && settings.flag("insecure")) {
    throw bad_input("--key and --insecure contradict each other; give one");
  }
  if (settings.flag("insecure")) return grpc::InsecureChannelCredentials();
  std::string path = settings.text("key");
  if (path.empty()) {
    path = usual_service_state() / "keys/user.pem";
    if (std::error_code ignored; !std::filesystem::exists(path, ignored)) {
      throw bad_input(
          "a service needs a key; give --key user.pem from 'lockstep keygen', or --insecure if it "
          "was started with that");
    }
  }
  const Credentials key = load_user_key(path);
  return grpc::SslCredentials({key.authority, key.private_key, key.certificate});
}

pb::RunName run_named(const std::string& name) {
  pb::RunName request;
  request.set_name(printable(name));
  return request;
}

}  // namespace

Option server_option() {
  return Option::text("server", "ADDRESS", "Use the service that 'lockstep serve' runs there")
      .in("Service");
}

Options client_options() {
  return {server_option(),
          Option::text("key", "FILE", "A user's key from 'lockstep keygen'").in("Service"),
          Option::flag("insecure", "Reach it with no key, unencrypted").in("Service")};
}

struct ServiceClient::Connection {
  std::string address;
  std::unique_ptr<pb::Runs::Stub> stub;

  static void introduce(grpc::ClientContext& context) {
    // Believed only by a service that is insecure.
    std::string login = login_name();
    std::erase_if(login, [](char c) { return c < ' ' || c > '~'; });
    context.AddMetadata("lockstep-user", login);
  }

  void check(const grpc::Status& status) const {
    const std::string words = printable(status.error_message());
    switch (status.error_code()) {
      case grpc::OK:
        return;
      case grpc::INVALID_ARGUMENT:
      case grpc::ALREADY_EXISTS:
        throw bad_input(words);
      case grpc::NOT_FOUND:
        throw Error(ExitStatus::kBadInput, words, ENOENT);
      case grpc::UNAVAILABLE:
      case grpc::CANCELLED:
        throw Error(ExitStatus::kFailed,
                    fmt::format("cannot reach the service at {}; check that 'lockstep serve' runs "
                                "there, and that --key or --insecure is as it expects",
                                address),
                    ECONNRESET);
      case grpc::DEADLINE_EXCEEDED:
        throw failure(
            fmt::format("the service at {} did not answer in time; see its log", address));
      case grpc::UNIMPLEMENTED:
        throw bad_input(address + " is no Lockstep service; give the --listen of 'lockstep serve'");
      default:
        throw failure(words);
    }
  }

  template <typename Request, typename Reply>
  Reply call(grpc::Status (pb::Runs::Stub::*method)(grpc::ClientContext*, const Request&, Reply*),
             const Request& request) const {
    grpc::ClientContext context;
    introduce(context);
    context.set_deadline(std::chrono::system_clock::now() + kCallPatience);
    Reply reply;
    check((*stub.*method)(&context, request, &reply));
    return reply;
  }
};

ServiceClient::ServiceClient(const Settings& settings) {
  if (!settings.has("server")) {
    throw bad_input("this needs a service; add --server with the address of 'lockstep serve'");
  }
  Address address = parse_address(settings.text("server"));
  address.port = address.port.value_or(kDefaultServicePort);
  flags_ = "--server " + shell_quote(address.with_port());
  if (settings.has("key")) flags_ += " --key " + shell_quote(settings.text("key"));
  if (settings.flag("insecure")) flags_ += " --insecure";

  configure_grpc();
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(kGiB);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, kClientKeepaliveMs);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, kConnectPatienceMs);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  if (!settings.flag("insecure")) arguments.SetSslTargetNameOverride(kServerCertificateName);
  const auto channel = grpc::CreateCustomChannel("dns:///" + address.with_port(),
                                                 channel_credentials(settings), arguments);
  connection_ = std::make_unique<Connection>(
      Connection{.address = address.with_port(), .stub = pb::Runs::NewStub(channel)});
}

ServiceClient::~ServiceClient() = default;

pb::RunList ServiceClient::list(const pb::RunQuery& query) {
  return connection_->call(&pb::Runs::Stub::List, query);
}

pb::Result ServiceClient::get(const std::string& name) {
  return connection_->call(&pb::Runs::Stub::Get, run_named(name));
}

pb::FigureHistories ServiceClient::figures(const pb::FigureQuery& query) {
  return connection_->call(&pb::Runs::Stub::GetFigures, query);
}

std::string ServiceClient::set_baseline(const std::string& name, const std::string& run,
                                        bool replace) {
  pb::Baseline baseline;
  baseline.set_name(printable(name));
  baseline.set_run(printable(run));
  baseline.set_replace(replace);
  return connection_->call(&pb::Runs::Stub::SetBaseline, baseline).run();
}

pb::RunSummary ServiceClient::submit(const pb::Submission& submission) {
  return connection_->call(&pb::Runs::Stub::Submit, submission);
}

pb::DryRunReply ServiceClient::dry_run(const pb::Submission& submission) {
  return connection_->call(&pb::Runs::Stub::DryRun, submission);
}

pb::RunSummary ServiceClient::cancel(const std::string& name) {
  return connection_->call(&pb::Runs::Stub::Cancel, run_named(name));
}

pb::FleetState ServiceClient::fleet() {
  return connection_->call(&pb::Runs::Stub::GetFleet, pb::FleetQuery());
}

pb::Schedules ServiceClient::set_schedule(const pb::Schedule& schedule) {
  return connection_->call(&pb::Runs::Stub::SetSchedule, schedule);
}

void ServiceClient::watch(const pb::WatchRequest& request,
                          const std::function<bool(const pb::RunState&)>& on_state) {
  grpc::ClientContext context;
  Connection::introduce(context);
  const auto stream = connection_->stub->Watch(&context, request);
  for (pb::RunState state; stream->Read(&state);) {
    if (on_state(state)) continue;
    context.TryCancel();
    stream->Finish();
    return;
  }
  connection_->check(stream->Finish());
}

}  // namespace lockstep
