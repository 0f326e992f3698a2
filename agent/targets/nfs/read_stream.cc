#include "agent/targets/nfs/read_stream.h"

#include <arpa/inet.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "agent/targets/nfs/raw_calls.h"
#include "common/random.h"
#include "common/units.h"

namespace lockstep {
namespace {

constexpr size_t kInboxBytes = 128 * kKiB;
// For less, a second system call costs more than the copy.
constexpr size_t kLeastDroppedBytes = 32 * kKiB;
constexpr size_t kUsualHeaderBytes = 132;

void append_words(std::string& message, std::initializer_list<uint32_t> words) {
  for (const uint32_t word : words) {
    const uint32_t ordered = htonl(word);
    message.append(reinterpret_cast<const char*>(&ordered), sizeof ordered);
  }
}

void append_opaque(std::string& message, std::string_view bytes) {
  append_words(message, {static_cast<uint32_t>(bytes.size())});
  message.append(bytes).append((4 - (bytes.size() % 4)) % 4, '\0');
}

// The same that libnfs gives.
std::string credentials_for(const Target& url) {
  std::string credentials;
  append_words(credentials, {0});
  append_opaque(credentials, "libnfs");
  append_words(credentials, {url.options.contains("uid") ? url.option("uid") : ::getuid(),
                             url.options.contains("gid") ? url.option("gid") : ::getgid(), 0});
  return credentials;
}

}  // namespace

ReadStream::ReadStream(NfsConnection& connection, nfsfh* file, size_t depth,
                       ReadReplies::OnReply on_reply)
    : connection_(connection),
      replies_(depth, std::move(on_reply)),
      next_xid_(static_cast<uint32_t>(random_word())),
      inbox_(kInboxBytes) {
  constexpr uint32_t kCall = 0;
  constexpr uint32_t kRpcVersion = 2;
  append_words(common_part_, {kCall, kRpcVersion, NFS_PROGRAM, NFS_V3, NFS3_READ, AUTH_UNIX});
  append_opaque(common_part_, credentials_for(connection.url()));
  append_words(common_part_, {AUTH_NONE, 0});
  const nfs_fh3 handle = raw_handle_of(file);
  append_opaque(common_part_, {handle.data.data_val, handle.data.data_len});
  unsent_.reserve(depth * (common_part_.size() + 20));
}

void ReadStream::queue(uint32_t slot, std::byte* buffer, uint64_t offset, uint32_t length) {
  replies_.expect({next_xid_, slot, buffer, length});
  drops_data_ = buffer == nullptr && length >= kLeastDroppedBytes;
  append_words(
      unsent_,
      {ReadReplies::kLastFragment | static_cast<uint32_t>(common_part_.size() + 16), next_xid_++});
  unsent_ += common_part_;
  append_words(unsent_,
               {static_cast<uint32_t>(offset >> 32), static_cast<uint32_t>(offset), length});
}

void ReadStream::serve(Instant until) {
  send_queued();
  const int events = connection_.await_socket(unsent_.empty() ? POLLIN : POLLIN | POLLOUT, until);
  if ((events & ~POLLOUT) == 0) return;
  receive();
  connection_.note_arrival();
}

void ReadStream::send_queued() {
  if (unsent_.empty()) return;
  const ssize_t sent =
      ::send(connection_.socket(), unsent_.data(), unsent_.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  if (sent < 0 && errno != EAGAIN && errno != EINTR) throw NfsLost(connection_.url());
  if (sent > 0) unsent_.erase(0, sent);
}

// It stops at a reply's end, so that the next one's time is not added to this one's latency.
void ReadStream::receive() {
  while (true) {
    const size_t unwanted = drops_data_ ? replies_.unwanted_bytes() : 0;
    const size_t asked = unwanted > 0 ? unwanted : drops_data_ ? kUsualHeaderBytes : inbox_.size();
    const ssize_t count =
        unwanted > 0 ? ::recv(connection_.socket(), nullptr, asked, MSG_DONTWAIT | MSG_TRUNC)
                     : ::recv(connection_.socket(), inbox_.data(), asked, MSG_DONTWAIT);
    if (count < 0 && (errno == EAGAIN || errno == EINTR)) return;
    if (count <= 0) throw NfsLost(connection_.url());
    if (unwanted > 0) {
      replies_.skip(count);
      return;
    }
    replies_.take(std::span(inbox_).first(count));
    if (!drops_data_ || replies_.unwanted_bytes() == 0) return;
  }
}

}  // namespace lockstep
