#include "controller/service/grpc_api.h"

#include <fmt/format.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/server_builder.h>

#include <fstream>
#include <semaphore>

#include "common/text.h"
#include "controller/remote/keys.h"
#include "proto/service.grpc.pb.h"

namespace lockstep {
namespace {

using grpc::ServerContext;
using grpc::Status;

// Each has a thread. One that is stuck holds its own, and nothing else.
constexpr int kMostWatchers = 256;
constexpr int kMostOtherCalls = 64;
constexpr Nanos kWatchEvery = 250ms;
constexpr int kServerKeepaliveMs = 10'000;
constexpr int kIdleConnectionMs = 300'000;
// A status travels as metadata, which is small.
constexpr size_t kLongestStatus = 2000;

grpc::StatusCode code_of(const Error& error) {
  if (error.error_number() == EAGAIN) return grpc::RESOURCE_EXHAUSTED;
  if (error.status() != ExitStatus::kBadInput) return grpc::INTERNAL;
  if (error.error_number() == EEXIST) return grpc::ALREADY_EXISTS;
  return error.error_number() == ENOENT ? grpc::NOT_FOUND : grpc::INVALID_ARGUMENT;
}

Status status_of_error(const Error& error, grpc::StatusCode code) {
  return {code, printable(std::string(error.what()).substr(0, kLongestStatus))};
}

std::string caller_of(const ServerContext& context) {
  if (const auto peer = context.auth_context()) {
    for (const grpc::string_ref& common_name : peer->FindPropertyValues("x509_common_name")) {
      std::string_view name(common_name.data(), common_name.size());
      if (name.starts_with(kUserCertificatePrefix))
        name.remove_prefix(kUserCertificatePrefix.size());
      return printable(name);
    }
  }
  const auto claimed = context.client_metadata().find("lockstep-user");
  if (claimed == context.client_metadata().end()) return "anonymous";
  return printable(std::string(claimed->second.data(), claimed->second.size()).substr(0, 40)) +
         " (unverified)";
}

std::string series_from(const std::string& path, uint64_t offset) {
  std::string text(kMostRequestBytes, '\0');
  std::ifstream file(path, std::ios::binary);
  file.seekg(static_cast<std::streamoff>(offset));
  text.resize(file.read(text.data(), static_cast<std::streamsize>(text.size())).gcount());
  return text;
}

class Calls final : public pb::Runs::Service {
 public:
  explicit Calls(lockstep::Service served) : served_(served) {}

  Status Submit(ServerContext* context, const pb::Submission* request,
                pb::RunSummary* reply) override {
    return answering(*context,
                     [&] { *reply = served_.queue.submit(*request, caller_of(*context)); });
  }
  Status DryRun(ServerContext* context, const pb::Submission* request,
                pb::DryRunReply* reply) override {
    return answering(*context, [&] { *reply = served_.queue.dry_run(*request); });
  }
  Status Watch(ServerContext* context, const pb::WatchRequest* request,
               grpc::ServerWriter<pb::RunState>* writer) override {
    if (!watchers_.try_acquire()) {
      return {grpc::RESOURCE_EXHAUSTED,
              fmt::format("the service has {} watchers, the limit; attach later", kMostWatchers)};
    }
    const Status status = answering(*context, [&] { stream_states(*context, *request, *writer); });
    watchers_.release();
    return status;
  }
  Status Cancel(ServerContext* context, const pb::RunName* request,
                pb::RunSummary* reply) override {
    return answering(*context,
                     [&] { *reply = served_.queue.cancel(request->name(), caller_of(*context)); });
  }
  Status List(ServerContext* context, const pb::RunQuery* request, pb::RunList* reply) override {
    pb::RunQuery query = *request;
    query.set_limit(std::min(query.limit(), kMostRunsInAPage));
    return answering(*context, [&] { *reply = served_.store.list(query); });
  }
  Status Get(ServerContext* context, const pb::RunName* request, pb::Result* reply) override {
    return answering(*context, [&] { *reply = served_.store.get(request->name()); });
  }
  Status GetFigures(ServerContext* context, const pb::FigureQuery* request,
                    pb::FigureHistories* reply) override {
    return answering(*context, [&] { *reply = served_.store.figures(*request); });
  }
  Status GetFleet(ServerContext* context, const pb::FleetQuery* /*request*/,
                  pb::FleetState* reply) override {
    return answering(*context, [&] { *reply = served_.watch.fleet(); });
  }
  Status SetBaseline(ServerContext* context, const pb::Baseline* request,
                     pb::Baseline* reply) override {
    return answering(*context, [&] {
      reply->set_name(request->name());
      reply->set_run(
          served_.store.set_baseline(request->name(), request->run(), request->replace()));
      log_event(fmt::format("baseline {}: set to '{}' by {}", reply->name(), reply->run(),
                            caller_of(*context)));
    });
  }
  Status SetSchedule(ServerContext* context, const pb::Schedule* request,
                     pb::Schedules* reply) override {
    return answering(*context,
                     [&] { *reply = served_.schedules.set(*request, caller_of(*context)); });
  }

 private:
  // Every call passes through here.
  Status answering(const ServerContext& context, const std::function<void()>& work) const {
    bool is_let_in = false;
    try {
      served_.revoked.refuse(caller_of(context));
      is_let_in = true;
      work();
      return Status::OK;
    } catch (const Error& error) {
      return status_of_error(error, is_let_in ? code_of(error) : grpc::PERMISSION_DENIED);
    } catch (const std::exception& error) {
      return {grpc::INTERNAL, printable(error.what())};
    }
  }

  void stream_states(const ServerContext& context, const pb::WatchRequest& request,
                     grpc::ServerWriter<pb::RunState>& writer) const {
    const std::string id = served_.queue.state(request.name()).run().id();
    const std::string series_path = served_.queue.series_path(id);
    for (uint64_t sent = request.series_from();;) {
      served_.revoked.refuse(caller_of(context));
      pb::RunState state = served_.queue.state(id);
      if (request.has_series_from()) state.set_series(series_from(series_path, sent));
      sent += state.series().size();
      const bool has_more = state.series().size() == kMostRequestBytes;
      if (has_more) state.set_ended(false);
      if (!writer.Write(state) || state.ended()) return;
      if (!has_more) served_.queue.await_end(id, kWatchEvery);
    }
  }

  lockstep::Service served_;
  std::counting_semaphore<kMostWatchers> watchers_{kMostWatchers};
};

std::shared_ptr<grpc::ServerCredentials> listening_credentials(
    const std::optional<Credentials>& key) {
  if (!key) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions tls(GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  tls.pem_root_certs = key->authority;
  tls.pem_key_cert_pairs.push_back({key->private_key, key->certificate});
  return grpc::SslServerCredentials(tls);
}

}  // namespace

struct GrpcApi::Server {
  explicit Server(Service service) : calls(service) {}

  Calls calls;
  int port = 0;
  std::unique_ptr<grpc::Server> running;
};

GrpcApi::GrpcApi(Service service, const Address& address, const std::optional<Credentials>& key)
    : server_(std::make_unique<Server>(service)) {
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  builder.RegisterService(&server_->calls);
  builder.SetMaxReceiveMessageSize(kMostRequestBytes);
  builder.SetResourceQuota(grpc::ResourceQuota().SetMaxThreads(kMostWatchers + kMostOtherCalls));
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, kServerKeepaliveMs);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS,
                             kServerKeepaliveMs / 2);
  builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, kServerKeepaliveMs);
  builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_IDLE_MS, kIdleConnectionMs);
  builder.AddListeningPort(address.with_port(), listening_credentials(key), &server_->port);
  server_->running = builder.BuildAndStart();
  if (!server_->running || server_->port == 0) {
    throw failure("cannot listen on " + address.with_port() +
                  "; check that the address is this host's and that the port is free, or give "
                  "another --listen");
  }
}

GrpcApi::~GrpcApi() { server_->running->Shutdown(std::chrono::system_clock::now() + 1s); }

uint16_t GrpcApi::port() const { return server_->port; }

}  // namespace lockstep
