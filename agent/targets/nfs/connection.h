#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "common/clock.h"
#include "common/error.h"
#include "common/nfs_url.h"

struct nfs_context;
struct nfsfh;

namespace lockstep {

// What a run's connections have had from their servers.
struct NfsTraffic {
  std::atomic<uint64_t> read_bytes = 0;
  std::atomic<uint64_t> written_bytes = 0;
  std::atomic<uint64_t> reads = 0;
  std::atomic<uint64_t> writes = 0;
  std::atomic<uint64_t> commits = 0;
  // Rises whenever anything arrives.
  std::atomic<uint64_t> arrivals = 0;

  void count(bool write, uint64_t bytes) {
    ++(write ? writes : reads);
    (write ? written_bytes : read_bytes) += bytes;
  }
};

// One TCP connection to an export, for one thread. Like a hard mount, it waits for a silent server
// for as long as the run does. A broken connection is an error: the server may have restarted and
// lost writes that it had not committed, and libnfs would not notice.
class NfsConnection {
 public:
  using Callback = void (*)(int status, nfs_context*, void* data, void* private_data);
  // Sees a successful reply's data while it is valid.
  using Take = std::function<void(int status, void* data)>;

  NfsConnection(NfsUrl url, NfsTraffic& traffic);

  nfs_context* get() const { return context_.get(); }
  const NfsUrl& url() const { return url_; }
  NfsTraffic& traffic() const { return traffic_; }
  // The most that one READ and one WRITE may move.
  size_t read_limit() const;
  size_t write_limit() const;

  // Sends and receives what it can, waiting until the instant at most.
  void serve(Instant until);

  // Calls one of libnfs's asynchronous functions, and waits. The result is -errno on failure.
  template <typename Function, typename... Arguments>
  int call_taking(const Take& take, Function function, Arguments... arguments) {
    reply_ = {.take = &take};
    return await(function(get(), arguments..., on_reply, this), Instant::max());
  }
  template <typename Function, typename... Arguments>
  int call(Function function, Arguments... arguments) {
    return call_taking({}, function, arguments...);
  }

  // Paths begin with a slash, and are within the URL's directory. These throw on failure.
  nfsfh* open(const std::string& path, int flags);
  nfsfh* create(const std::string& path, int flags);
  int check(int status, std::string_view operation, std::string_view path) const;

  // The -errno behind a callback's status. Call it from the callback.
  int cause_of(int status) const;
  // For `status`, which is -errno.
  Error error(int status, std::string_view operation, std::string_view path) const;
  std::string name_of(std::string_view path) const;

 private:
  struct Reply {
    const Take* take = nullptr;
    bool done = false;
    int status = 0;
  };

  static void on_reply(int status, nfs_context* context, void* data, void* self);
  int await(int queued, Instant deadline);
  void mount();
  Error mount_error(int status) const;

  NfsUrl url_;
  NfsTraffic& traffic_;
  bool mounted_ = false;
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
