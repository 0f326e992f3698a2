#include "agent/targets/nfs/connection.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <malloc.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <nfsc/libnfs.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <mutex>
#include <random>

#include "common/text.h"
#include "common/units.h"

namespace lockstep {
namespace {

constexpr Nanos kNfsMountLimit = 10s;

// Asked of the library that is loaded, which need not be the one that we were built with.
bool libnfs_writes_version_4() { return ::dlsym(RTLD_DEFAULT, "nfs_get_version") != nullptr; }

// libnfs allocates every message. By default malloc would hand each large one back to the kernel,
// and the page faults would cost more than the copy from the socket.
void keep_freed_messages() {
  ::mallopt(M_MMAP_THRESHOLD, 32 * kMiB);
  ::mallopt(M_TRIM_THRESHOLD, 256 * kMiB);
  ::mallopt(M_TOP_PAD, 64 * kMiB);
}

void configure_nfs_context(nfs_context* context, const NfsUrl& url) {
  // Some settings have no function of their own in libnfs 4.
  std::string settings = fmt::format(
      "nfs://server/export?version={}&autoreconnect=0&dircache=0&auto-traverse-mounts=0",
      url.version);
  for (const auto& [name, value] : url.options) settings += fmt::format("&{}={}", name, value);
  nfs_destroy_url(nfs_parse_url_dir(context, settings.c_str()));
  nfs_set_timeout(context, -1);
  if (url.version == 4) {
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

}  // namespace

NfsConnection::NfsConnection(NfsUrl url, NfsTraffic& traffic)
    : url_(std::move(url)), traffic_(traffic), context_(nullptr, nfs_destroy_context) {
  if (url_.version == 4 && !libnfs_writes_version_4()) {
    throw bad_input(
        "this agent's libnfs is older than 5.0, and cannot write 4 KiB or more over NFSv4; use "
        "version=3, or mount the export and give the directory");
  }
  // libnfs picks privileged ports with a counter that it doesn't guard.
  static std::mutex one_at_a_time;
  const std::scoped_lock lock(one_at_a_time);
  keep_freed_messages();
  context_.reset(nfs_init_context());
  if (!context_) throw os_error("connect to", url_.text(), ENOMEM);
  configure_nfs_context(get(), url_);
  mount();
  const int on = 1;
  ::setsockopt(nfs_get_fd(get()), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
}

void NfsConnection::mount() {
  const int queued = nfs_mount_async(get(), url_.server.c_str(), url_.path.c_str(), on_reply, this);
  const int status = await(queued, monotonic_now() + kNfsMountLimit);
  if (status < 0) throw mount_error(status);
  mounted_ = true;
}

Error NfsConnection::mount_error(int status) const {
  const std::string start = "cannot mount " + url_.text();
  const auto says = [&](const char* words) { return reply_text_.find(words) != std::string::npos; };
  if (status == -ETIMEDOUT) {
    return failure(fmt::format("{}: no answer in {}; check the server and any firewall", start,
                               format_duration(kNfsMountLimit)));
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
  return failure(fmt::format("{}: {}; check the name, and that the server runs NFSv{} over TCP",
                             start, reply_text_.empty() ? "the connection failed" : reply_text_,
                             url_.version));
}

size_t NfsConnection::read_limit() const { return nfs_transfer_limit(nfs_get_readmax(get())); }
size_t NfsConnection::write_limit() const { return nfs_transfer_limit(nfs_get_writemax(get())); }

void NfsConnection::serve(Instant until) {
  pollfd socket{.fd = nfs_get_fd(get()), .events = static_cast<short>(nfs_which_events(get()))};
  const bool bounded = until != Instant::max();
  const Nanos left = bounded ? std::max<Nanos>(until - monotonic_now(), 0ns) : 0ns;
  const timespec limit{.tv_sec = left / 1s, .tv_nsec = (left % 1s).count()};
  if (socket.fd >= 0 && ::ppoll(&socket, 1, bounded ? &limit : nullptr, nullptr) <= 0) return;
  if ((socket.revents & POLLIN) != 0) traffic_.arrivals.fetch_add(1, std::memory_order_relaxed);
  if (socket.fd >= 0 && nfs_service(get(), socket.revents) >= 0) return;
  if (!mounted_) {
    if (!reply_.done) on_reply(-ECONNABORTED, get(), nullptr, this);
    return;
  }
  // The caller's frame is about to go, and libnfs may still call back.
  reply_.take = nullptr;
  throw failure(fmt::format("lost the connection to the NFS server {}; check that it is running",
                            url_.server));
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
  if (queued < 0 && !reply_.done) on_reply(-EIO, get(), nullptr, this);
  while (!reply_.done) {
    if (deadline != Instant::max() && monotonic_now() >= deadline) {
      reply_.done = true;
      return -ETIMEDOUT;
    }
    serve(deadline);
  }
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
  check(call_taking(take, nfs_open2_async, path.c_str(), flags | O_CREAT, 0644), "create", path);
  return file;
}

int NfsConnection::check(int status, std::string_view operation, std::string_view path) const {
  if (status < 0) throw error(status, operation, path);
  return status;
}

int NfsConnection::cause_of(int status) const {
  // A failed read or write is always EFAULT, with the server's answer only in the text.
  if (status != -EFAULT) return status;
  const std::string text = get() != nullptr ? last_nfs_error(get()) : "";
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
