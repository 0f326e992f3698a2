#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/address.h"

namespace lockstep {

struct HttpRequest {
  std::string method;
  std::string path;
  // Decoded.
  std::multimap<std::string, std::string> query;
  // By their names in lower case.
  std::map<std::string, std::string> headers;
  std::string body;

  // Each is empty where there is none.
  std::string header(const std::string& name) const;
  std::string parameter(const std::string& name) const;
};

struct HttpReply {
  unsigned status = 200;
  std::string type;
  std::string body;
  std::map<std::string, std::string> headers;
};

// HTTP/1.1, with a limit on the size of a request, the time that it and its reply may take, and the
// number of connections. It serves for as long as it lives.
class HttpServer {
 public:
  // Called on several threads at once. It must not throw.
  using Handler = std::function<HttpReply(const HttpRequest&)>;

  // Binds the port. `pem` has a private key and its certificates; without it there is no TLS.
  HttpServer(const Address& address, const std::optional<std::string>& pem, size_t most_body_bytes);
  ~HttpServer();

  uint16_t port() const;
  void start(Handler handler);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace lockstep
