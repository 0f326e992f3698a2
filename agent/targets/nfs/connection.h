#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include <optional>
#include <type_traits>
#include <utility>
#include "agent/targets/nfs/traffic.h"
#include "common/clock.h"
#include "common/error.h"
#include "common/target.h"

struct nfs_context;
struct nfsfh;
struct rpc_context;

namespace lockstep {

// The connection broke, or the server has forgotten this client. Every open file is lost with it.
struct NfsLost : Error {
  explicit NfsLost(const Target& url);
};

// One TCP connection to an export, for one thread. Like a hard mount, it waits for a silent or
// absent server for as long as the run does, and counts the wait as an outage.
class NfsConnection {
 public:
  using Callback = void (*)(int status, nfs_context*, void* data, void* private_data);
  // Sees a successful reply's data while it is valid.
  using Take = std::function<void(int status, void* data)>;
  // Turns a raw reply into 0 or -errno.
  using Decode = std::function<int(const void* reply)>;

  NfsConnection(Target url, NfsTraffic& traffic);

  nfs_context* get() const { return context_.get(); }
  const Target& url() const { return url_; }
  NfsTraffic& traffic() const { return traffic_; }
  uint64_t reconnects() const { return reconnects_; }
  // The most that one READ and one WRITE may move.
  size_t read_limit() const;
  size_t write_limit() const;

  // Sends and receives what it can, waiting until the instant at most. Throws NfsLost.
  void serve(Instant until);
  // For one who speaks on the socket in libnfs's place. The wait gives poll()'s events, or 0.
  int socket() const;
  int await_socket(int events, Instant until);
  void note_arrival();

  // Repeats `attempt` for as long as it returns -EAGAIN: the server's JUKEBOX, DELAY or GRACE.
  template <typename Attempt>
  int until_served(const Attempt& attempt) {
    int status = 0;
    while ((status = attempt()) == -EAGAIN) sleep_until(note_delay());
    note_service();
    return status;
  }
  // Repeats `attempt` on a new connection each time that it throws NfsLost.
  template <typename Attempt>
  auto across_outages(const Attempt& attempt) {
    for (int losses = 1;; ++losses) {
      try {
        return attempt();
      } catch (const NfsLost&) {
        reconnect(losses);
      }
    }
  }
  // For a call that makes, renames or removes an entry: the server may have done it, and lost only
  // its answer.
  template <typename Attempt>
  int at_most_once(const Attempt& attempt) {
    const uint64_t before = reconnects_;
    const int status = attempt();
    return reconnects_ != before && (status == -EEXIST || status == -ENOENT) ? 0 : status;
  }
  // Waits for the server to return. It gives up on a call that breaks one connection after another.
  void reconnect(int losses_in_a_row);
  // For calls made without this class: the server said "later", and this returns when to try again.
  Instant note_delay();
  void note_service() {
    if (outage_since_) traffic_.count_outage(*std::exchange(outage_since_, std::nullopt));
  }

  // Calls one of libnfs's asynchronous functions, and waits. The result is -errno on failure. A
  // call on a path outlasts an outage, and one on an open file throws NfsLost.
  template <typename Function, typename... Arguments>
  int call_taking(const Take& take, Function function, Arguments... arguments) {
    const auto attempt = [&] {
      return until_served([&] {
        reply_ = {.take = &take};
        return await(function(get(), arguments..., on_reply, this), Instant::max());
      });
    };
    return (std::is_same_v<Arguments, nfsfh*> || ...) ? attempt() : across_outages(attempt);
  }
  // After this long, call_raw returns -ETIMEDOUT, and the connection is of no further use.
  void set_patience(std::optional<Nanos> patience) { patience_ = patience; }
  // Sends one of raw_calls.h's, once.
  template <typename Start, typename Arguments>
  int call_raw(Start start, Arguments* arguments, const Decode& decode) {
    reply_ = {.decode = &decode};
    return await(start(rpc(), on_raw_reply, arguments, this) ? 0 : -1,
                 patience_ ? monotonic_now() + *patience_ : Instant::max());
  }
  template <typename Function, typename... Arguments>
  int call(Function function, Arguments... arguments) {
    return call_taking({}, function, arguments...);
  }

  // Paths begin with a slash, and are within the URL's directory. These throw on failure.
  nfsfh* open(const std::string& path, int flags);
  nfsfh* create(const std::string& path, int flags);
  int check(int status, std::string_view operation, std::string_view path) const;

  // The -errno behind a callback's status, with EAGAIN for "later" and ENOTCONN for a client that
  // the server has forgotten. Call it from the callback.
  int cause_of(int status) const;
  // For `status`, which is -errno.
  Error error(int status, std::string_view operation, std::string_view path) const;
  std::string name_of(std::string_view path) const;

 private:
  struct Reply {
    const Take* take = nullptr;
    const Decode* decode = nullptr;
    bool done = false;
    int status = 0;
  };

  static void on_reply(int status, nfs_context* context, void* data, void* self);
  int await(int queued, Instant deadline);
  static void on_raw_reply(rpc_context* rpc, int outcome, void* data, void* self);
  static void sleep_until(Instant instant);
  rpc_context* rpc() const;
  // Returns -errno on failure.
  int mount(Nanos limit);
  Error mount_error(int status, Nanos limit) const;
  // How long the outage has lasted. Throws if the run has stopped waiting.
  Nanos note_outage();

  Target url_;
  NfsTraffic& traffic_;
  bool mounted_ = false;
  uint64_t reconnects_ = 0;
  std::optional<Nanos> patience_;
  // Since when nothing has arrived, though we listened.
  std::optional<Instant> waiting_since_;
  std::optional<Instant> outage_since_;
  Reply reply_;
  std::string reply_text_;
  // Last, since destroying it calls the callbacks of whatever is in flight.
  std::unique_ptr<nfs_context, void (*)(nfs_context*)> context_;
};

// libnfs 6 reads into the caller's buffer, and earlier releases into their own. These hide the
// difference in arguments; after a read, `keep_read_data` makes sure that the buffer has the bytes.
int start_nfs_read(nfs_context* context, nfsfh* file, std::byte* buffer, uint64_t offset,
                   size_t length, NfsConnection::Callback callback, void* private_data);
int start_nfs_write(nfs_context* context, nfsfh* file, const std::byte* buffer, uint64_t offset,
                    size_t length, NfsConnection::Callback callback, void* private_data);
void keep_read_data(std::byte* buffer, const void* data, size_t length);

}  // namespace lockstep
