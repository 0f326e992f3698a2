#include "controller/fleet/links.h"

#include <fcntl.h>
#include <grpcpp/create_channel_posix.h>
#include <grpcpp/grpcpp.h>

#include <deque>
#include <map>

#include "common/lean_stream.h"
#include "common/text.h"
#include "common/transport.h"
#include "controller/fleet/stream_errors.h"
#include "proto/agent.grpc.pb.h"

namespace lockstep {
namespace {

std::shared_ptr<grpc::ChannelCredentials> tls_of(const std::optional<Credentials>& credentials) {
  if (!credentials) return nullptr;
  return grpc::SslCredentials(
      {credentials->authority, credentials->private_key, credentials->certificate});
}

std::shared_ptr<grpc::Channel> open_channel(Endpoint& endpoint,
                                            const std::shared_ptr<grpc::ChannelCredentials>& tls) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(kMaxMessageBytes);
  // A site's HTTP proxy is for the internet, and gRPC would use it even for loopback.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  for (const auto& [name, value] : lean_stream_arguments()) arguments.SetInt(name, value);
  if (endpoint.socket) {
    ::fcntl(endpoint.socket.get(), F_SETFL, O_NONBLOCK);
    return grpc::CreateCustomInsecureChannelFromFd("local", endpoint.socket.release(), arguments);
  }
  // An agent's certificate names its role and no host.
  if (tls) arguments.SetSslTargetNameOverride(certificate_name(KeyRole::kAgent));
  std::string target = "dns:///";
  for (const char c : endpoint.address) target += c == '%' ? "%25" : std::string(1, c);
  return grpc::CreateCustomChannel(target, tls ? tls : grpc::InsecureChannelCredentials(),
                                   arguments);
}

// Something else on the port, such as sshd, fails gRPC's handshake.
bool becomes_ready(grpc::Channel& channel, std::chrono::system_clock::time_point deadline) {
  grpc_connectivity_state state = channel.GetState(true);
  while ((state == GRPC_CHANNEL_IDLE || state == GRPC_CHANNEL_CONNECTING) &&
         channel.WaitForStateChange(state, deadline)) {
    state = channel.GetState(true);
  }
  return state == GRPC_CHANNEL_READY;
}

// gRPC allows one write and one read in flight on a stream.
class AgentStream {
 public:
  enum class Call : uint8_t { kStart, kRead, kWrite, kFinish };
  struct Tag {
    AgentStream* stream;
    Call call;
  };

  AgentStream(size_t host, const std::shared_ptr<grpc::Channel>& channel, LinkKind kind,
              grpc::CompletionQueue& queue, size_t& calls_in_flight)
      : host_(host),
        kind_(kind),
        calls_in_flight_(calls_in_flight),
        stub_(pb::Agent::NewStub(channel)),
        stream_(stub_->PrepareAsyncRun(&context_, &queue)) {
    stream_->StartCall(tag(Call::kStart));
  }

  void send(const pb::Command& command) {
    if (over_) return;
    outbox_.push_back(command);
    write_next();
  }

  void cancel() {
    over_ = true;
    context_.TryCancel();
  }

  std::optional<LinkEvent> on_done(Call call, bool succeeded) {
    --calls_in_flight_;
    if (call == Call::kFinish) {
      return LinkEvent{.host = host_,
                       .closed_because = explain_stream_end(printable(status_.error_message()),
                                                            answered_, kind_)};
    }
    if (call != Call::kRead) {
      // After a failed write, the read fails too and tells why.
      writable_ = succeeded;
      write_next();
      if (call == Call::kWrite) return std::nullopt;
    }
    if (!succeeded) {
      over_ = true;
      stream_->Finish(&status_, tag(Call::kFinish));
      return std::nullopt;
    }
    std::optional<LinkEvent> event;
    if (call == Call::kRead) {
      answered_ = true;
      event = LinkEvent{.host = host_, .report = std::exchange(incoming_, {})};
    }
    stream_->Read(&incoming_, tag(Call::kRead));
    return event;
  }

 private:
  void* tag(Call call) {
    ++calls_in_flight_;
    return &tags_.at(static_cast<size_t>(call));
  }

  void write_next() {
    if (!writable_ || over_ || outbox_.empty()) return;
    writable_ = false;
    stream_->Write(outbox_.front(), tag(Call::kWrite));
    outbox_.pop_front();
  }

  size_t host_;
  LinkKind kind_;
  size_t& calls_in_flight_;
  std::array<Tag, 4> tags_{
      {{this, Call::kStart}, {this, Call::kRead}, {this, Call::kWrite}, {this, Call::kFinish}}};
  std::unique_ptr<pb::Agent::Stub> stub_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientAsyncReaderWriter<pb::Command, pb::Report>> stream_;
  std::deque<pb::Command> outbox_;
  pb::Report incoming_;
  grpc::Status status_;
  bool writable_ = false;
  bool answered_ = false;
  bool over_ = false;
};

}  // namespace

struct Links::State {
  grpc::CompletionQueue queue;
  size_t calls_in_flight = 0;
  std::map<size_t, AgentStream> streams;
  std::deque<LinkEvent> absences;
};

Links::Links(std::vector<Endpoint> endpoints, const std::optional<Credentials>& credentials) {
  configure_grpc();
  state_ = std::make_unique<State>();
  const auto tls = tls_of(credentials);
  for (size_t host = 0; host < endpoints.size(); ++host) {
    if (const std::string& reason = endpoints[host].absent_because; !reason.empty()) {
      state_->absences.push_back({.host = host, .closed_because = reason});
      continue;
    }
    LinkKind kind = tls ? LinkKind::kEncrypted : LinkKind::kPlain;
    if (endpoints[host].socket) kind = LinkKind::kPrivate;
    state_->streams.try_emplace(host, host, open_channel(endpoints[host], tls), kind, state_->queue,
                                state_->calls_in_flight);
  }
}

Links::~Links() {
  for (auto& [host, stream] : state_->streams) stream.cancel();
  while (state_->calls_in_flight > 0) next(monotonic_now() + 10ms);
  state_->queue.Shutdown();
}

void Links::send(size_t host, const pb::Command& command) {
  if (state_->streams.contains(host)) state_->streams.at(host).send(command);
}

void Links::drop(size_t host) {
  if (state_->streams.contains(host)) state_->streams.at(host).cancel();
}

std::optional<LinkEvent> Links::next(Instant deadline) {
  if (!state_->absences.empty()) {
    LinkEvent absence = std::move(state_->absences.front());
    state_->absences.pop_front();
    return absence;
  }
  const gpr_timespec limit = gpr_time_add(
      gpr_now(GPR_CLOCK_MONOTONIC),
      gpr_time_from_nanos(std::max(deadline - monotonic_now(), 0ns).count(), GPR_TIMESPAN));
  void* tag = nullptr;
  bool succeeded = false;
  while (state_->queue.AsyncNext(&tag, &succeeded, limit) == grpc::CompletionQueue::GOT_EVENT) {
    const auto [stream, call] = *static_cast<AgentStream::Tag*>(tag);
    if (auto event = stream->on_done(call, succeeded)) return event;
  }
  return std::nullopt;
}

std::vector<Address> find_running_agents(const std::vector<Address>& addresses,
                                         const std::optional<Credentials>& credentials) {
  constexpr size_t kAtOnce = 256;
  configure_grpc();
  const auto tls = tls_of(credentials);
  std::vector<Address> found;
  // If the first hundreds have none, the rest are spared the wait.
  for (size_t first = 0; first < addresses.size() && (first == 0 || !found.empty());
       first += kAtOnce) {
    std::vector<std::shared_ptr<grpc::Channel>> channels;
    for (size_t index = first; index < std::min(first + kAtOnce, addresses.size()); ++index) {
      Endpoint endpoint{addresses[index].with_port()};
      channels.emplace_back(open_channel(endpoint, tls))->GetState(true);
    }
    const auto deadline = std::chrono::system_clock::now() + 4s;
    for (size_t index = 0; index < channels.size(); ++index) {
      if (becomes_ready(*channels[index], deadline)) found.push_back(addresses[first + index]);
    }
  }
  return found;
}

}  // namespace lockstep
