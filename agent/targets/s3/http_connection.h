#pragma once

#include <openssl/types.h>
#include <sys/socket.h>
#include <atomic>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "common/clock.h"
#include "common/descriptor.h"
#include "common/error.h"

namespace lockstep {

// One address of one endpoint.
struct Gateway {
  // For people.
  std::string name;
  // What the Host header says, and the name in it that a certificate must have.
  std::string authority;
  std::string host;
  sockaddr_storage address{};
  socklen_t address_size = 0;
  // Null for plain HTTP.
  std::shared_ptr<SSL_CTX> tls;
};

// It trusts those certificates, which are PEM, or with none the system's.
std::shared_ptr<SSL_CTX> make_tls_context(const std::string& authorities);

// The connection is of no further use, and another may fare better.
struct ConnectionLost : Error {
  enum class Way : uint8_t { kUnreachable, kClosed, kCutShort, kSilent };
  ConnectionLost(Way how, const std::string& message)
      : Error(ExitStatus::kFailed, message, EHOSTDOWN), way(how) {}
  Way way;
};

// HTTP/1.1, one request at a time. Bodies go straight between the socket and the caller's memory.
class HttpConnection {
 public:
  // `headway` rises whenever bytes move. Every call gives up after that long a silence.
  HttpConnection(const Gateway& gateway, std::atomic<uint64_t>& headway, Nanos patience);
  HttpConnection(const HttpConnection&) = delete;
  HttpConnection& operator=(const HttpConnection&) = delete;
  ~HttpConnection();

  // Returns the answer's status, once its head has come.
  unsigned exchange(std::string_view head, std::span<const std::byte> body);
  // Of the last answer. Empty where it has none.
  std::string_view header(std::string_view name) const;
  // Fills `data`, unless the body ends first.
  size_t read_body(std::span<std::byte> data);
  // The last answer has been read, and the server will take another request.
  bool is_ready() const;

  void set_patience(Nanos patience) { patience_ = patience; }
  int socket() const { return socket_.get(); }

 private:
  struct Parser;

  void shake_hands();
  // Repeats a call on the socket until it moves something. It gives 0 if the connection has ended.
  template <typename Call>
  size_t when_ready(const Call& call);
  // False if the connection has ended.
  bool send(std::span<const std::byte> data, bool has_more);
  size_t receive(std::span<std::byte> data);
  bool receive_more();
  void read_head();
  size_t read_chunks(std::span<std::byte> data);
  [[noreturn]] void fail(ConnectionLost::Way way, std::string_view what) const;

  const Gateway& gateway_;
  std::atomic<uint64_t>& headway_;
  Nanos patience_;
  // One that clears up must not be broken off by the run's end.
  bool clears_up_;
  Descriptor socket_;
  std::unique_ptr<SSL, void (*)(SSL*)> tls_;
  std::unique_ptr<Parser> parser_;
  std::string arrived_;
  std::string_view unread_;
  // Of a body whose length is known.
  std::optional<uint64_t> left_ = 0;
  bool stays_open_ = true;
};

}  // namespace lockstep
