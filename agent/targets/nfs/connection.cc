#include "agent/targets/nfs/connection.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <malloc.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <absl/time/time.h>
#include <algorithm>
#include <array>
#include <cstring>
#include <mutex>
#include <random>
#include <thread>

#include "agent/core/run_ending.h"
#include "agent/targets/nfs/raw_calls.h"
#include "common/text.h"
#include "common/units.h"

namespace lockstep {
namespace {

constexpr Nanos kNfsMountLimit = 10s;
// Clearing up takes many calls, and would never end if each "later" began it again.
constexpr Nanos kLongestOutageAtTheEnd = 400ms;
constexpr int kMostNfsLossesInARow = 8;

// Asked of the library that is loaded, which need not be the one that we were built with.
bool libnfs_writes_version_4() { return ::dlsym(RTLD_DEFAULT, "nfs_get_version") != nullptr; }

// libnfs allocates every message. By default malloc would hand each large one back to the kernel,
// and the page faults would cost more than the copy from the socket.
void keep_freed_messages() {
  ::mallopt(M_MMAP_THRESHOLD, 32 * kMiB);
  ::mallopt(M_TRIM_THRESHOLD, 256 * kMiB);
  ::mallopt(M_TOP_PAD, 64 * kMiB);
}

void configure_nfs_context(nfs_context* context, const Target& url) {
  // Some settings have no function of their own in libnfs 4.
  std::string settings = fmt::format(
      "nfs://server/export?version={}&autoreconnect=0&dircache=0&auto-traverse-mounts=0",
      url.option("version"));
  for (const auto& [name, value] : url.options) settings += fmt::format("&{}={}", name, value);
  nfs_destroy_url(nfs_parse_url_dir(context, settings.c_str()));
  nfs_set_timeout(context, -1);
  if (url.option("version") == 4) {
    // By default, contexts made in the same second would be one client to the server.
    std::random_device random;
    nfs4_set_client_name(context, fmt::format("lockstep-{:x}-{:x}", random(), random()).c_str());
  }
}

std::string last_nfs_error(nfs_context* context) {
  const char* text = nfs_get_error(context);
  return text == nullptr ? "" : text;
}

size_t nfs_transfer_limit(uint64_t stated) { return stated == 0 ? kMiB : std::min(stated, kMiB); }

// A server that takes over an address resets the old connections only when they speak, and ours
// may be waiting for an answer.
void tune_nfs_socket(int socket) {
  const auto set = [&](int level, int option, int value) {
    ::setsockopt(socket, level, option, &value, sizeof value);
  };
  set(IPPROTO_TCP, TCP_NODELAY, 1);
  set(SOL_SOCKET, SO_KEEPALIVE, 1);
  set(IPPROTO_TCP, TCP_KEEPIDLE, 1);
  set(IPPROTO_TCP, TCP_KEEPINTVL, 1);
  set(IPPROTO_TCP, TCP_KEEPCNT, 30);
}

// It grows with the outage, of which it is the error of measurement.
Nanos pause_in_outage(Nanos lasted) { return std::clamp<Nanos>(lasted / 50, 20ms, 1s); }

}  // namespace

NfsLost::NfsLost(const Target& url)
    : Error(ExitStatus::kFailed,
            fmt::format("lost the connection to the NFS server {}; check that it is running",
                        url.server),
            EHOSTDOWN) {}

NfsConnection::NfsConnection(Target url, NfsTraffic& traffic)
    : url_(std::move(url)), traffic_(traffic), context_(nullptr, nfs_destroy_context) {
  if (url_.option("version") == 4 && !libnfs_writes_version_4()) {
    throw bad_input(
        "this agent's libnfs is older than 5.0, and cannot write 4 KiB or more over NFSv4; use "
        "version=3, or mount the export and give the directory");
  }
  keep_freed_messages();
  const int status = mount(kNfsMountLimit);
  if (status < 0 && !traffic_.has_reached(url_.text())) throw mount_error(status, kNfsMountLimit);
  if (status < 0) reconnect(1);
  traffic_.remember(url_.text());
}

int NfsConnection::mount(Nanos limit) {
  // libnfs picks privileged ports with a counter that it doesn't guard.
  static std::mutex one_at_a_time;
  const std::scoped_lock lock(one_at_a_time);
  mounted_ = false;
  reply_ = {.done = true};
  context_.reset(nfs_init_context());
  if (!context_) throw os_error("connect to", url_.text(), ENOMEM);
  configure_nfs_context(get(), url_);
  reply_ = {};
  const int queued = nfs_mount_async(get(), url_.server.c_str(), url_.path.c_str(), on_reply, this);
  const int status = await(queued, monotonic_now() + limit);
  mounted_ = status >= 0;
  if (mounted_) tune_nfs_socket(nfs_get_fd(get()));
  return status;
}

void NfsConnection::reconnect(int losses_in_a_row) {
  if (losses_in_a_row > kMostNfsLossesInARow) {
    throw failure(fmt::format(
        "the NFS server {} broke {} connections in a row on the same call; look in its log",
        url_.server, kMostNfsLossesInARow));
  }
  // A short limit, since the kernel repeats an unanswered SYN ever more slowly.
  while (mount(std::min<Nanos>(2s + (note_outage() / 10), kNfsMountLimit)) < 0) {
    std::this_thread::sleep_for(pause_in_outage(note_outage()));
  }
  ++reconnects_;
  ++traffic_.reconnects;
}

Nanos NfsConnection::note_outage() {
  const Instant now = monotonic_now();
  if (!outage_since_) outage_since_ = waiting_since_.value_or(now);
  if (run_is_ending && now - *outage_since_ > kLongestOutageAtTheEnd) throw NfsLost(url_);
  return now - *outage_since_;
}

Instant NfsConnection::note_delay() {
  ++traffic_.delays;
  return monotonic_now() + pause_in_outage(note_outage());
}

void NfsConnection::sleep_until(Instant instant) { std::this_thread::sleep_until(instant); }

rpc_context* NfsConnection::rpc() const { return nfs_get_rpc_context(get()); }

Error NfsConnection::mount_error(int status, Nanos limit) const {
  const auto unreachable = [](const std::string& message) {
    return Error(ExitStatus::kFailed, message, EHOSTDOWN);
  };
  const std::string start = "cannot mount " + url_.text();
  const auto says = [&](const char* words) { return reply_text_.find(words) != std::string::npos; };
  if (status == -ETIMEDOUT) {
    return unreachable(fmt::format("{}: no answer in {}; check the server and any firewall", start,
                                   format_duration(limit)));
  }
  if (status == -EACCES || status == -EPERM || says("not accepted") || says("rejected")) {
    return bad_input(start +
                     ": the server refused; check that it exports this path to this host and, if "
                     "it wants a privileged port, export with 'insecure' or give the agent root or "
                     "CAP_NET_BIND_SERVICE");
  }
  if (status == -ENOENT || status == -ENOTDIR) {
    return bad_input(
        fmt::format("{}: no such directory; see 'showmount -e {}'", start, url_.server));
  }
  return unreachable(fmt::format("{}: {}; check the name, and that the server runs NFSv{} over TCP",
                                 start, reply_text_.empty() ? "the connection failed" : reply_text_,
                                 url_.option("version")));
}

size_t NfsConnection::read_limit() const { return nfs_transfer_limit(nfs_get_readmax(get())); }
size_t NfsConnection::write_limit() const { return nfs_transfer_limit(nfs_get_writemax(get())); }

int NfsConnection::socket() const { return nfs_get_fd(get()); }

int NfsConnection::await_socket(int events, Instant until) {
  pollfd watched{.fd = socket(), .events = static_cast<short>(events)};
  if (watched.fd < 0) return POLLNVAL;
  const Instant now = monotonic_now();
  if (!waiting_since_) waiting_since_ = now;
  const bool bounded = until != Instant::max();
  const Nanos left = bounded ? std::max<Nanos>(until - now, 0ns) : 0ns;
  const timespec limit = absl::ToTimespec(absl::FromChrono(left));
  return ::ppoll(&watched, 1, bounded ? &limit : nullptr, nullptr) <= 0 ? 0 : watched.revents;
}

void NfsConnection::note_arrival() {
  waiting_since_.reset();
  // An answer that only says "later" is no headway, or a run could wait for ever.
  if (!outage_since_) traffic_.arrivals.fetch_add(1, std::memory_order_relaxed);
}

void NfsConnection::serve(Instant until) {
  const int events = await_socket(nfs_which_events(get()), until);
  if (events == 0) return;
  if (socket() >= 0 && nfs_service(get(), events) >= 0) {
    if ((events & POLLIN) != 0) note_arrival();
    return;
  }
  if (!mounted_) {
    if (!reply_.done) on_reply(-ECONNABORTED, get(), nullptr, this);
    return;
  }
  // The caller's frame is about to go, and libnfs may still call back.
  reply_ = {.done = true};
  throw NfsLost(url_);
}

void NfsConnection::on_raw_reply(rpc_context* /*rpc*/, int outcome, void* data, void* self) {
  Reply& reply = static_cast<NfsConnection*>(self)->reply_;
  if (std::exchange(reply.done, true)) return;
  reply.status = outcome == RPC_STATUS_SUCCESS ? (*reply.decode)(data) : -EIO;
}

void NfsConnection::on_reply(int status, nfs_context* context, void* data, void* self) {
  auto& connection = *static_cast<NfsConnection*>(self);
  Reply& reply = connection.reply_;
  if (reply.done) return;
  reply.done = true;
  reply.status = status < 0 ? connection.cause_of(status) : status;
  if (status >= 0 && reply.take != nullptr && *reply.take) (*reply.take)(status, data);
  if (status >= 0 || connection.mounted_) return;
  connection.reply_text_ =
      printable(data != nullptr ? static_cast<const char*>(data) : last_nfs_error(context));
}

int NfsConnection::await(int queued, Instant deadline) {
  traffic_.awaited_calls.fetch_add(1, std::memory_order_relaxed);
  if (queued < 0 && !reply_.done) on_reply(-EIO, get(), nullptr, this);
  while (!reply_.done) {
    if (deadline != Instant::max() && monotonic_now() >= deadline) {
      reply_.done = true;
      return -ETIMEDOUT;
    }
    serve(deadline);
  }
  if (mounted_ && reply_.status == -ENOTCONN) throw NfsLost(url_);
  return reply_.status;
}

nfsfh* NfsConnection::open(const std::string& path, int flags) {
  nfsfh* file = nullptr;
  const Take take = [&](int, void* data) { file = static_cast<nfsfh*>(data); };
  check(call_taking(take, nfs_open_async, path.c_str(), flags), "open", path);
  return file;
}

nfsfh* NfsConnection::create(const std::string& path, int flags) {
  nfsfh* file = nullptr;
  const Take take = [&](int, void* data) { file = static_cast<nfsfh*>(data); };
  const auto attempt = [&] {
    return call_taking(take, nfs_open2_async, path.c_str(), flags | O_CREAT, 0644);
  };
  check(at_most_once(attempt), "create", path);
  return file != nullptr ? file : open(path, flags & ~O_EXCL);
}

int NfsConnection::check(int status, std::string_view operation, std::string_view path) const {
  if (status < 0) throw error(status, operation, path);
  return status;
}

int NfsConnection::cause_of(int status) const {
  const std::string text = get() != nullptr ? last_nfs_error(get()) : "";
  const auto says = [&](const char* code) { return text.find(code) != std::string::npos; };
  if (std::ranges::any_of(std::array{"3ERR_JUKEBOX(", "4ERR_DELAY(", "4ERR_GRACE("}, says)) {
    return -EAGAIN;
  }
  if (std::ranges::any_of(std::array{"4ERR_EXPIRED(", "_STATEID(", "4ERR_STALE_CLIENTID("}, says)) {
    return -ENOTCONN;
  }
  // A failed read or write is always EFAULT, with the server's answer only in the text.
  if (status != -EFAULT) return status;
  const size_t number = text.rfind("(-");
  const long stated = number == std::string::npos ? 0 : std::strtol(&text[number + 1], nullptr, 10);
  return stated < 0 ? static_cast<int>(stated) : -EIO;
}

Error NfsConnection::error(int status, std::string_view operation, std::string_view path) const {
  if (status != -EACCES && status != -EPERM) return os_error(operation, name_of(path), -status);
  const auto uid = url_.options.find("uid");
  const uint32_t user = uid == url_.options.end() ? ::getuid() : uid->second;
  return {ExitStatus::kFailed,
          fmt::format("cannot {} {}: the server denies it to uid {}{}; open the directory to that "
                      "user, or add ?uid=N&gid=N to the URL",
                      operation, name_of(path), user,
                      user == 0 ? ", which root_squash turns into nobody" : ""),
          -status};
}

std::string NfsConnection::name_of(std::string_view path) const {
  return fmt::format("{}:{}{}", url_.server, url_.path == "/" && !path.empty() ? "" : url_.path,
                     path);
}

#ifdef LIBNFS_API_V2
int start_nfs_read(nfs_context* context, nfsfh* file, std::byte* buffer, uint64_t offset,
                   size_t length, NfsConnection::Callback callback, void* private_data) {
  return nfs_pread_async(context, file, buffer, length, offset, callback, private_data);
}
int start_nfs_write(nfs_context* context, nfsfh* file, const std::byte* buffer, uint64_t offset,
                    size_t length, NfsConnection::Callback callback, void* private_data) {
  return nfs_pwrite_async(context, file, buffer, length, offset, callback, private_data);
}
void keep_read_data(std::byte* /*buffer*/, const void* /*data*/, size_t /*length*/) {}
#else
int start_nfs_read(nfs_context* context, nfsfh* file, std::byte* /*buffer*/, uint64_t offset,
                   size_t length, NfsConnection::Callback callback, void* private_data) {
  return nfs_pread_async(context, file, offset, length, callback, private_data);
}
int start_nfs_write(nfs_context* context, nfsfh* file, const std::byte* buffer, uint64_t offset,
                    size_t length, NfsConnection::Callback callback, void* private_data) {
  return nfs_pwrite_async(context, file, offset, length, buffer, callback, private_data);
}
void keep_read_data(std::byte* buffer, const void* data, size_t length) {
  std::memcpy(buffer, data, length);
}
#endif

}  // namespace lockstep
