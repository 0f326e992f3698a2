#include "agent/targets/s3/http_connection.h"

#include <absl/time/time.h>
#include <fmt/format.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <boost/beast/http/buffer_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <cstring>

#include "agent/core/run_context.h"
#include "agent/core/run_ending.h"
#include "common/units.h"

namespace lockstep {
namespace {

namespace http = boost::beast::http;
using Way = ConnectionLost::Way;

constexpr size_t kLongestHead = 32 * kKiB;
constexpr Nanos kLongestConnect = 5s;
// A wait ends this often, to see whether the run has.
constexpr Nanos kWaitSlice = 200ms;
constexpr Nanos kPatienceInClearingUp = 20s;

void set_socket_timeouts(int socket, Nanos limit) {
  const timeval time = absl::ToTimeval(absl::FromChrono(limit));
  ::setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &time, sizeof time);
  ::setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &time, sizeof time);
}

// As a socket's own call would have ended.
ssize_t as_socket_result(SSL* tls, int result) {
  if (result > 0) return result;
  const int error = SSL_get_error(tls, result);
  errno = error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE ? EAGAIN : ECONNRESET;
  ERR_clear_error();
  return -1;
}

int as_int_size(size_t size) { return static_cast<int>(std::min<size_t>(size, kMiB)); }

}  // namespace

struct HttpConnection::Parser {
  std::optional<http::response_parser<http::buffer_body>> answer;
};

std::shared_ptr<SSL_CTX> make_tls_context(const std::string& authorities) {
  std::shared_ptr<SSL_CTX> context(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
  if (!context) throw failure("OpenSSL cannot start; check its configuration");
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
  SSL_CTX_set_mode(context.get(), SSL_MODE_ENABLE_PARTIAL_WRITE);
  SSL_CTX_set_read_ahead(context.get(), 1);
  SSL_CTX_set_default_read_buffer_len(context.get(), 128 * kKiB);
  X509_STORE* store = SSL_CTX_get_cert_store(context.get());
  // A site may trust its server's own certificate, and not the authority behind it.
  X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN);
  if (authorities.empty()) {
    SSL_CTX_set_default_verify_paths(context.get());
    // A portable build knows only the place of the system that it was built on.
    for (const char* path :
         {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"})
      SSL_CTX_load_verify_locations(context.get(), path, nullptr);
  } else {
    const std::unique_ptr<BIO, int (*)(BIO*)> text(
        BIO_new_mem_buf(authorities.data(), static_cast<int>(authorities.size())), BIO_free);
    size_t count = 0;
    for (X509* certificate = nullptr;
         (certificate = PEM_read_bio_X509(text.get(), nullptr, nullptr, nullptr)) != nullptr;
         ++count) {
      X509_STORE_add_cert(store, certificate);
      X509_free(certificate);
    }
    if (count == 0)
      throw bad_input("the file in AWS_CA_BUNDLE holds no certificate; give one in PEM form");
  }
  ERR_clear_error();
  return context;
}

template <typename Call>
size_t HttpConnection::when_ready(const Call& call) {
  for (std::optional<Instant> since;;) {
    if (run_is_ending && !clears_up_) throw Cancelled();
    const ssize_t moved = call();
    if (moved > 0) headway_.fetch_add(1, std::memory_order_relaxed);
    if (moved >= 0 || (errno != EAGAIN && errno != EINTR)) return std::max<ssize_t>(moved, 0);
    const Nanos limit = clears_up_ ? kPatienceInClearingUp : patience_;
    if (!since) since = monotonic_now() - kWaitSlice;
    if (monotonic_now() - *since >= limit)
      fail(Way::kSilent, "has stalled, with no answer for " + format_duration(limit));
  }
}

HttpConnection::HttpConnection(const Gateway& gateway, std::atomic<uint64_t>& headway,
                               Nanos patience)
    : gateway_(gateway),
      headway_(headway),
      patience_(patience),
      clears_up_(run_is_ending),
      socket_(checked(::socket(gateway.address.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0),
                      "connect to", gateway.name)),
      tls_(nullptr, SSL_free),
      parser_(std::make_unique<Parser>()),
      arrived_(kLongestHead, '\0') {
  const int on = 1;
  ::setsockopt(socket_.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  set_socket_timeouts(socket_.get(), kLongestConnect);
  if (::connect(socket_.get(), reinterpret_cast<const sockaddr*>(&gateway.address),
                gateway.address_size) < 0)
    fail(Way::kUnreachable,
         fmt::format("cannot be reached ({})",
                     std::generic_category().message(errno == EINPROGRESS ? ETIMEDOUT : errno)));
  set_socket_timeouts(socket_.get(), kWaitSlice);
  if (gateway.tls) shake_hands();
}

HttpConnection::~HttpConnection() = default;

void HttpConnection::shake_hands() {
  tls_.reset(SSL_new(gateway_.tls.get()));
  SSL_set_fd(tls_.get(), socket_.get());
  if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(tls_.get()), gateway_.host.c_str()) != 1) {
    SSL_set1_host(tls_.get(), gateway_.host.c_str());
    SSL_ctrl(tls_.get(), SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name,
             const_cast<char*>(gateway_.host.c_str()));
  }
  ERR_clear_error();
  if (when_ready([&] { return as_socket_result(tls_.get(), SSL_connect(tls_.get())); }) > 0) return;
  const long verdict = SSL_get_verify_result(tls_.get());
  if (verdict == X509_V_OK)
    fail(Way::kUnreachable, "did not complete a TLS handshake, and may speak plain http://");
  const bool is_of_name =
      verdict == X509_V_ERR_HOSTNAME_MISMATCH || verdict == X509_V_ERR_IP_ADDRESS_MISMATCH;
  const bool is_of_time =
      verdict == X509_V_ERR_CERT_HAS_EXPIRED || verdict == X509_V_ERR_CERT_NOT_YET_VALID;
  throw bad_input(fmt::format("the certificate of {} is not trusted ({}); {}", gateway_.name,
                              X509_verify_cert_error_string(verdict),
                              is_of_name ? "give --endpoint a name that it was made for"
                              : is_of_time
                                  ? "renew it, or set this host's clock"
                                  : "name the file of your site's authority in AWS_CA_BUNDLE"));
}

unsigned HttpConnection::exchange(std::string_view head, std::span<const std::byte> body) {
  // A server that refuses a request may answer, and close, before it has taken all of it.
  const bool is_sent = send(std::as_bytes(std::span(head)), !body.empty()) && send(body, false);
  auto& answer = parser_->answer;
  do {
    answer.emplace();
    answer->header_limit(kLongestHead);
    answer->body_limit(UINT64_MAX);
    answer->skip(head.starts_with("HEAD "));
    read_head();
  } while (answer->get().result_int() < 200);
  stays_open_ = is_sent && answer->keep_alive();
  left_ = answer->is_done()          ? 0
          : answer->content_length() ? std::optional(*answer->content_length())
                                     : std::nullopt;
  return answer->get().result_int();
}

void HttpConnection::read_head() {
  while (unread_.find("\r\n\r\n") == std::string_view::npos && unread_.size() < kLongestHead &&
         std::string_view("HTTP/").starts_with(unread_.substr(0, 5))) {
    if (!receive_more())
      fail(unread_.empty() ? Way::kClosed : Way::kCutShort,
           "closed the connection without an answer");
  }
  boost::system::error_code error;
  unread_.remove_prefix(parser_->answer->put(boost::asio::buffer(unread_), error));
  if (error)
    throw bad_input(
        gateway_.name +
        " does not answer in HTTP; check the endpoint's port, and whether it needs https://");
}

std::string_view HttpConnection::header(std::string_view name) const {
  const auto value = parser_->answer->get()[{name.data(), name.size()}];
  return {value.data(), value.size()};
}

size_t HttpConnection::read_body(std::span<std::byte> data) {
  if (!left_) return read_chunks(data);
  data = data.first(std::min<uint64_t>(data.size(), *left_));
  size_t got = unread_.copy(reinterpret_cast<char*>(data.data()), data.size());
  unread_.remove_prefix(got);
  while (got < data.size()) {
    const size_t more = receive(data.subspan(got));
    if (more == 0) fail(Way::kCutShort, "cut a body short");
    got += more;
  }
  *left_ -= got;
  return got;
}

size_t HttpConnection::read_chunks(std::span<std::byte> data) {
  auto& answer = *parser_->answer;
  auto& room = answer.get().body();
  room.data = data.data();
  room.size = data.size();
  answer.eager(true);
  while (!answer.is_done()) {
    boost::system::error_code error = http::error::need_more;
    if (!unread_.empty()) unread_.remove_prefix(answer.put(boost::asio::buffer(unread_), error));
    if (error == http::error::need_buffer) break;
    if (error == http::error::need_more) {
      error = {};
      if (!receive_more()) answer.put_eof(error);
    }
    if (error) fail(Way::kCutShort, "cut a body short");
  }
  if (answer.is_done()) left_ = 0;
  return data.size() - room.size;
}

bool HttpConnection::is_ready() const { return stays_open_ && left_ == 0 && unread_.empty(); }

bool HttpConnection::send(std::span<const std::byte> data, bool has_more) {
  for (size_t sent = 1; !data.empty() && sent > 0; data = data.subspan(sent)) {
    sent = when_ready([&] {
      return tls_ ? as_socket_result(tls_.get(),
                                     SSL_write(tls_.get(), data.data(), as_int_size(data.size())))
                  : ::send(socket_.get(), data.data(), data.size(),
                           MSG_NOSIGNAL | (has_more ? MSG_MORE : 0));
    });
  }
  return data.empty();
}

size_t HttpConnection::receive(std::span<std::byte> data) {
  return when_ready([&] {
    return tls_ ? as_socket_result(tls_.get(),
                                   SSL_read(tls_.get(), data.data(), as_int_size(data.size())))
                : ::recv(socket_.get(), data.data(), data.size(), 0);
  });
}

bool HttpConnection::receive_more() {
  const size_t kept = unread_.size();
  if (kept > 0) std::memmove(arrived_.data(), unread_.data(), kept);
  const size_t got = kept == arrived_.size()
                         ? 0
                         : receive(std::as_writable_bytes(std::span(arrived_)).subspan(kept));
  unread_ = {arrived_.data(), kept + got};
  return got > 0;
}

void HttpConnection::fail(Way way, std::string_view what) const {
  throw ConnectionLost(way,
                       fmt::format("{} {}; check {}", gateway_.name, what,
                                   way == Way::kUnreachable
                                       ? "the endpoint, and that the server is running"
                                       : "the server's log, and any proxy or balancer before it"));
}

}  // namespace lockstep
