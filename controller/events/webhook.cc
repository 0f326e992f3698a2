#include "controller/events/webhook.h"

#include <boost/asio/connect.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <boost/url/parse.hpp>

#include "common/error.h"
#include "common/text.h"
#include "common/units.h"

namespace lockstep {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;

// Asio's blocking calls have no time limit, so this waits for each of its other calls in turn.
class TimedCalls {
 public:
  explicit TimedCalls(Nanos limit) : limit_(limit), deadline_(monotonic_now() + limit) {}

  asio::io_context& context() { return context_; }
  auto then() {
    outcome_.reset();
    return [this](error_code error, const auto&... /*more*/) { outcome_ = error; };
  }
  void wait() {
    context_.restart();
    context_.run_until(deadline_);
    if (!outcome_) throw failure("it gave no answer in " + format_duration(limit_));
    if (*outcome_) throw failure(outcome_->message());
  }

 private:
  Nanos limit_;
  Instant deadline_;
  std::optional<error_code> outcome_;
  asio::io_context context_;
};

template <typename Stream>
unsigned exchange_on(Stream& stream, const http::request<http::string_body>& request,
                     TimedCalls& calls) {
  http::async_write(stream, request, calls.then());
  calls.wait();
  boost::beast::flat_buffer buffer;
  http::response_parser<http::empty_body> reply;
  http::async_read_header(stream, buffer, reply, calls.then());
  calls.wait();
  return reply.get().result_int();
}

}  // namespace

Webhook::Webhook(const std::string& url) {
  const auto parsed = boost::urls::parse_uri(trim(url));
  const std::string scheme = parsed ? lower_case(parsed->scheme()) : "";
  if ((scheme != "http" && scheme != "https") || parsed->host().empty() || parsed->has_userinfo())
    throw bad_input(
        "--notify needs an http:// or https:// URL with no user name in it, such as a Slack "
        "webhook's");
  is_tls_ = scheme == "https";
  host_ = parsed->host_address();
  const char* usual_port = is_tls_ ? "443" : "80";
  port_ = parsed->has_port() ? std::string(parsed->port()) : usual_port;
  authority_ = std::string(parsed->encoded_host_and_port());
  target_ = (parsed->encoded_path().empty() ? "/" : "") + std::string(parsed->encoded_target());
}

unsigned Webhook::post(const std::string& json, Nanos limit) const {
  http::request<http::string_body> request(http::verb::post, target_, 11, json);
  request.set(http::field::host, authority_);
  request.set(http::field::content_type, "application/json");
  request.keep_alive(false);
  request.prepare_payload();
  TimedCalls calls(limit);
  tcp::socket socket(calls.context());
  asio::async_connect(socket, tcp::resolver(calls.context()).resolve(host_, port_), calls.then());
  calls.wait();
  if (!is_tls_) return exchange_on(socket, request, calls);
  asio::ssl::context tls(asio::ssl::context::tls_client);
  tls.set_default_verify_paths();
  asio::ssl::stream<tcp::socket> stream(std::move(socket), tls);
  stream.set_verify_mode(asio::ssl::verify_peer);
  stream.set_verify_callback(asio::ssl::host_name_verification(host_));
  SSL_set_tlsext_host_name(stream.native_handle(), host_.c_str());
  stream.async_handshake(asio::ssl::stream_base::client, calls.then());
  calls.wait();
  return exchange_on(stream, request, calls);
}

}  // namespace lockstep
