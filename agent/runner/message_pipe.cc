#include "agent/runner/message_pipe.h"
#include "common/error.h"

#include <sys/socket.h>

#include <cstring>

namespace lockstep {
namespace {

bool receive_exactly(int socket, char* data, size_t length) {
  while (length > 0) {
    const ssize_t got = ::recv(socket, data, length, MSG_WAITALL);
    if (got < 0 && errno == EINTR) continue;
    if (got <= 0) return false;
    data += got;
    length -= got;
  }
  return true;
}

}  // namespace

void MessagePipe::send(const google::protobuf::Message& message) {
  std::string frame(sizeof(uint32_t), '\0');
  if (!message.AppendToString(&frame))
    throw failure("a message is too large to send; use fewer workers");
  const uint32_t length = frame.size() - sizeof(uint32_t);
  std::memcpy(frame.data(), &length, sizeof length);

  const std::scoped_lock lock(one_sender_);
  for (std::string_view rest = frame; !rest.empty();) {
    const ssize_t sent = ::send(socket_.get(), rest.data(), rest.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno == EINTR) continue;
    if (sent < 0) return;
    rest.remove_prefix(sent);
  }
}

bool MessagePipe::receive(google::protobuf::Message& message) {
  uint32_t length = 0;
  if (!receive_exactly(socket_.get(), reinterpret_cast<char*>(&length), sizeof length)) {
    return false;
  }
  std::string body(length, '\0');
  return receive_exactly(socket_.get(), body.data(), length) && message.ParseFromString(body);
}

bool MessagePipe::wait(Nanos limit) const {
  const auto limit_ms = std::chrono::ceil<std::chrono::milliseconds>(std::max(limit, Nanos(0)));
  return wait_readable(socket_.get(), static_cast<int>(limit_ms.count()));
}

void MessagePipe::shut_down() { ::shutdown(socket_.get(), SHUT_RDWR); }

}  // namespace lockstep
