#include "controller/service/http_server.h"

#include <fmt/format.h>

#include <atomic>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/strand.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/core/tcp_stream.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <boost/beast/ssl/ssl_stream.hpp>
#include <charconv>
#include <thread>

#include <boost/url/parse.hpp>
#include "common/clock.h"
#include "common/error.h"
#include "common/text.h"

namespace lockstep {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;
namespace http = beast::http;
using asio::ip::tcp;
using ErrorCode = boost::system::error_code;

constexpr size_t kHttpThreads = 8;
constexpr size_t kMostConnections = 1024;
constexpr uint32_t kMostHeaderBytes = 16 << 10;
// For a whole request, however it trickles in, and for a whole reply.
constexpr auto kRequestPatience = 10s;
constexpr auto kReplyPatience = 120s;

HttpRequest plain_request(http::request<http::string_body> parsed) {
  HttpRequest request{.method = std::string(parsed.method_string()),
                      .body = std::move(parsed.body())};
  // With no path, a malformed target matches no route.
  if (const auto url = boost::urls::parse_origin_form(parsed.target())) {
    request.path = url->path();
    for (const boost::urls::param& param : url->params())
      request.query.emplace(param.key, param.value);
  }
  for (const auto& field : parsed) {
    std::string& value = request.headers[lower_case(std::string(field.name_string()))];
    value += (value.empty() ? "" : "; ") + std::string(field.value());
  }
  return request;
}

// What all connections share. It outlives them.
struct Site {
  HttpServer::Handler handler;
  size_t most_body_bytes = 0;
  std::atomic<size_t> connections = 0;
  std::optional<asio::ssl::context> tls;
};

// Lives for as long as an operation of its own is under way.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(tcp::socket socket, Site& site) : site_(site), stream_(std::move(socket)) {
    ++site_.connections;
  }
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() { --site_.connections; }

  void begin() {
    if (!site_.tls) {
      read();
      return;
    }
    stream_.expires_after(kRequestPatience);
    secure_.emplace(stream_, *site_.tls);
    secure_->async_handshake(asio::ssl::stream_base::server,
                             [self = shared_from_this()](ErrorCode error) {
                               if (!error) self->read();
                             });
  }

 private:
  // One type for every completion keeps the library's templates few.
  using Done = std::function<void(ErrorCode, size_t)>;

  template <typename Operation>
  void on_stream(const Operation& operation) {
    secure_ ? operation(*secure_) : operation(stream_);
  }

  void read() {
    parser_.emplace();
    parser_->header_limit(kMostHeaderBytes);
    parser_->body_limit(site_.most_body_bytes);
    stream_.expires_after(kRequestPatience);
    Done done = [self = shared_from_this()](ErrorCode error, size_t /*bytes*/) {
      self->answer(error);
    };
    on_stream([&](auto& stream) { http::async_read(stream, buffer_, *parser_, std::move(done)); });
  }

  void answer(ErrorCode error) {
    if (!error) {
      const bool keep_alive = parser_->get().keep_alive();
      const bool head_only = parser_->get().method() == http::verb::head;
      write(site_.handler(plain_request(parser_->release())), keep_alive, head_only);
    } else if (error == http::error::body_limit || error == http::error::header_limit) {
      write({error == http::error::body_limit ? 413U : 431U, "application/json",
             R"({"error":"the request is over the limit; send less"})"},
            false, false);
    }
  }

  void write(HttpReply reply, bool keep_alive, bool head_only) {
    reply_ = {};
    reply_.result(reply.status);
    reply_.keep_alive(keep_alive);
    if (!reply.type.empty()) reply_.set(http::field::content_type, reply.type);
    for (const auto& [name, value] : reply.headers) reply_.set(name, value);
    reply_.content_length(reply.body.size());
    if (!head_only) reply_.body() = std::move(reply.body);
    stream_.expires_after(kReplyPatience);
    Done done = [self = shared_from_this(), keep_alive](ErrorCode error, size_t /*bytes*/) {
      if (error) return;
      keep_alive ? self->read() : self->hang_up();
    };
    on_stream([&](auto& stream) { http::async_write(stream, reply_, std::move(done)); });
  }

  // Closing with a request half read would reset the connection, and lose the reply that refuses
  // it.
  void hang_up() {
    ErrorCode ignored;
    std::ignore = stream_.socket().shutdown(tcp::socket::shutdown_send, ignored);
    stream_.expires_after(2s);
    discard();
  }

  void discard() {
    buffer_.clear();
    stream_.async_read_some(buffer_.prepare(kMostHeaderBytes),
                            Done([self = shared_from_this()](ErrorCode error, size_t /*bytes*/) {
                              if (!error) self->discard();
                            }));
  }

  Site& site_;
  beast::tcp_stream stream_;
  std::optional<beast::ssl_stream<beast::tcp_stream&>> secure_;
  beast::flat_buffer buffer_{4 * kMostHeaderBytes};
  std::optional<http::request_parser<http::string_body>> parser_;
  http::response<http::string_body> reply_;
};

asio::ssl::context tls_context(const std::string& pem) {
  asio::ssl::context context(asio::ssl::context::tls_server);
  SSL_CTX_set_min_proto_version(context.native_handle(), TLS1_2_VERSION);
  try {
    context.set_password_callback([](size_t /*most*/, auto /*purpose*/) { return std::string(); });
    context.use_certificate_chain(asio::buffer(pem));
    context.use_private_key(asio::buffer(pem), asio::ssl::context::pem);
  } catch (const boost::system::system_error&) {
    throw bad_input(
        "the page's key cannot be used; give --http-key one PEM file with a private key and its "
        "certificates");
  }
  return context;
}

}  // namespace

std::string HttpRequest::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

std::string HttpRequest::parameter(const std::string& name) const {
  const auto found = query.find(name);
  return found == query.end() ? "" : found->second;
}

struct HttpServer::State {
  Site site;
  asio::io_context context;
  tcp::acceptor acceptor{context};
  asio::steady_timer pause{context};
  std::vector<std::jthread> threads;

  void accept() {
    acceptor.async_accept(asio::make_strand(context), [this](ErrorCode error, tcp::socket socket) {
      if (error) {
        // Out of descriptors, most likely, until some connection ends.
        pause.expires_after(100ms);
        pause.async_wait([this](ErrorCode /*cancelled*/) { accept(); });
        return;
      }
      accept();
      if (site.connections >= kMostConnections) return;
      std::ignore = socket.set_option(tcp::no_delay(true), error);
      const auto strand = socket.get_executor();
      asio::post(strand,
                 [made = std::make_shared<Connection>(std::move(socket), site)] { made->begin(); });
    });
  }
};

HttpServer::HttpServer(const Address& address, const std::optional<std::string>& pem,
                       size_t most_body_bytes)
    : state_(std::make_unique<State>()) {
  state_->site.most_body_bytes = most_body_bytes;
  if (pem) state_->site.tls = tls_context(*pem);
  try {
    const tcp::endpoint endpoint =
        *tcp::resolver(state_->context)
             .resolve(address.host, std::to_string(*address.port), tcp::resolver::passive)
             .begin();
    state_->acceptor = tcp::acceptor(state_->context, endpoint);
  } catch (const boost::system::system_error& error) {
    throw failure(fmt::format("cannot listen on {}: {}; give another --http", address.with_port(),
                              error.code().message()));
  }
}

HttpServer::~HttpServer() { state_->context.stop(); }

uint16_t HttpServer::port() const { return state_->acceptor.local_endpoint().port(); }

void HttpServer::start(Handler handler) {
  state_->site.handler = std::move(handler);
  state_->accept();
  while (state_->threads.size() < kHttpThreads) {
    state_->threads.emplace_back([state = state_.get()] { state->context.run(); });
  }
}

}  // namespace lockstep
