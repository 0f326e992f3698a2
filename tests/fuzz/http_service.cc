#include "tests/fuzz/http_service.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include <array>

#include "controller/service/web_gate.h"

namespace lockstep {
namespace {

// SHA-256 of "t".
constexpr const char* kFuzzTokenDigest =
    "e3b98a4da31a127d4bde6e43033f66ba274cab0eb7eb1c70ec41402bf6273dd8";

Settings fuzzed_site() {
  Settings site(site_options());
  site.set("state", std::filesystem::absolute("state").string());
  return site;
}

struct FuzzedService {
  FuzzedService() {
    store.take_in();
    store.database().run("REPLACE INTO tokens VALUES ('user', ?, 0)", {kFuzzTokenDigest});
    queue.stop();
    page.start([this](const HttpRequest& request) {
      return answer_request(request, {.port = 1},
                            {store, queue, schedules, tokens, revoked, events, watch, standings});
    });
  }

  Settings site = fuzzed_site();
  Store store{History("state"), Store::Index::kServed};
  SiteFleet fleet{site};
  EventLog events{store.database(), site};
  Queue queue{store, fleet, 1};
  RevokedUsers revoked{"state"};
  Schedules schedules{store, queue, revoked, events};
  FleetWatch watch{fleet, queue, events};
  Standings standings{store, schedules, events};
  Tokens tokens{store.database()};
  HttpServer page{{"127.0.0.1", 0}, std::nullopt, kMostRequestBytes};
};

}  // namespace

std::string http_reply_to(std::string_view request) {
  static const FuzzedService kService;
  const Descriptor socket(checked(::socket(AF_INET, SOCK_STREAM, 0), "open", "a socket"));
  // A reset leaves no connection in TIME_WAIT, where millions would use up the ports.
  const linger at_once{.l_onoff = 1};
  ::setsockopt(socket.get(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
  const sockaddr_in address{.sin_family = AF_INET,
                            .sin_port = htons(kService.page.port()),
                            .sin_addr = {htonl(INADDR_LOOPBACK)}};
  while (::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) < 0 &&
         errno != EISCONN) {
    if (errno != EINTR) throw os_error("reach", "the service");
  }
  ::send(socket.get(), request.data(), request.size(), MSG_NOSIGNAL);
  ::shutdown(socket.get(), SHUT_WR);
  std::string reply;
  std::array<char, 65536> piece{};
  for (ssize_t got = 1; got > 0 || (got < 0 && errno == EINTR);) {
    got = ::recv(socket.get(), piece.data(), piece.size(), 0);
    if (got > 0) reply.append(piece.data(), got);
  }
  return reply;
}

}  // namespace lockstep
