#include "agent/workloads/net/data_port.h"

#include <fmt/format.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ip/udp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/read.hpp>
#include <boost/asio/steady_timer.hpp>
#include <future>
#include <list>
#include <thread>

#include "agent/workloads/net/greeting.h"
#include "agent/workloads/net/interfaces.h"
#include "agent/workloads/net/network_links.h"
#include "agent/workloads/net/sockets.h"

namespace lockstep {

namespace asio = boost::asio;
using asio::ip::tcp;
using asio::ip::udp;
using boost::system::error_code;

class DataPort::Listener {
 public:
  explicit Listener(DataPort& owner) : owner_(owner) {
    const pb::OpenDataPort& settings = owner.settings();
    for (port_ = settings.first_port(); !try_listen(listen_address()); ++port_) {
      if (port_ < settings.last_port()) continue;
      throw failure(fmt::format("no port from {} to {} is free; give --data-ports another range",
                                settings.first_port(), settings.last_port()));
    }
    accept_next();
    await_first_datagram();
    thread_ = std::jthread([this] { serve(); });
  }
  ~Listener() { io_.stop(); }

  uint16_t port() const { return port_; }

  void finish_greetings() {
    std::packaged_task<void()> task([this] {
      for (auto& [flow, socket] : greeted_) owner_.shelf().put(flow, Descriptor(socket.release()));
      greeted_.clear();
    });
    std::future<void> done = task.get_future();
    asio::post(io_, [&task] { task(); });
    done.get();
  }

 private:
  // When more callers than this are silent, the oldest is dropped.
  static constexpr size_t kMaxSilentCallers = 4096;

  struct Caller {
    tcp::socket socket;
    GreetingBytes bytes{};
  };
  using CallerPlace = std::list<Caller>::iterator;

  asio::ip::address listen_address() {
    if (!owner_.address().empty()) return asio::ip::make_address(owner_.address());
    const Descriptor v6(::socket(AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    return asio::ip::make_address(v6 ? "::" : "0.0.0.0");
  }

  // The TCP port is exclusive, and so keeps two agents from sharing the UDP one.
  bool try_listen(const asio::ip::address& address) {
    const tcp::endpoint endpoint(address, port_);
    acceptor_ = tcp::acceptor(io_, endpoint.protocol());
    acceptor_.set_option(tcp::acceptor::reuse_address(true));
    if (address.is_v6()) set_socket_option(acceptor_.native_handle(), SOL_IPV6, IPV6_V6ONLY, 0);
    tune_socket(acceptor_.native_handle(), owner_.settings());
    owner_.bind_to_interface(acceptor_.native_handle());
    reset_on_close(acceptor_.native_handle());
    error_code error;
    if (acceptor_.bind(endpoint, error) || acceptor_.listen(SOMAXCONN, error)) return false;

    datagrams_ = open_udp(address);
    if (address.is_v6()) {
      set_socket_option(datagrams_.native_handle(), SOL_IPV6, IPV6_RECVPKTINFO, 1);
    } else {
      set_socket_option(datagrams_.native_handle(), SOL_IP, IP_PKTINFO, 1);
    }
    return !datagrams_.bind({address, endpoint.port()}, error);
  }

  udp::socket open_udp(const asio::ip::address& address) {
    udp::socket socket(io_, address.is_v6() ? udp::v6() : udp::v4());
    if (address.is_v6()) set_socket_option(socket.native_handle(), SOL_IPV6, IPV6_V6ONLY, 0);
    set_socket_option(socket.native_handle(), SOL_SOCKET, SO_REUSEPORT, 1);
    tune_socket(socket.native_handle(), owner_.settings());
    owner_.bind_to_interface(socket.native_handle());
    return socket;
  }

  void serve() {
    while (!io_.stopped()) {
      try {
        io_.run();
      } catch (const std::exception&) {
        // One caller goes unanswered and reports that itself. The others are still served.
        continue;
      }
    }
  }

  std::optional<Greeting> valid_call(std::string_view bytes) const {
    const std::optional<Greeting> call = parse_greeting(bytes, owner_.settings().token());
    const bool ours =
        call && call->kind == Greeting::Kind::kCall && call->host == owner_.settings().host();
    return ours ? call : std::nullopt;
  }

  void answer(int socket, const Greeting& call) const {
    const GreetingBytes bytes = write_greeting(call.answer(), owner_.settings().token());
    ::send(socket, bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  }

  void accept_next() {
    acceptor_.async_accept([this](error_code error, tcp::socket socket) {
      if (error || callers_.size() >= kMaxSilentCallers) drop_oldest_caller();
      if (error) {
        pause_.expires_after(10ms);
        pause_.async_wait([this](error_code) { accept_next(); });
        return;
      }
      accept_next();
      hear(callers_.insert(callers_.end(), Caller{std::move(socket)}));
    });
  }

  void drop_oldest_caller() {
    const auto is_open = [](const Caller& caller) { return caller.socket.is_open(); };
    const auto oldest = std::ranges::find_if(callers_, is_open);
    if (oldest != callers_.end()) oldest->socket.close();
  }

  void hear(CallerPlace caller) {
    const auto on_greeting = [this, caller](error_code error, size_t size) {
      const std::optional<Greeting> call = valid_call({caller->bytes.data(), size});
      if (!error && call && caller->socket.is_open()) {
        const int socket = caller->socket.native_handle();
        if (call->flow == kProbeFlow) {
          answer(socket, *call);
          caller->socket.async_read_some(asio::buffer(caller->bytes),
                                         [this, caller](error_code, size_t) { forget(caller); });
          return;
        }
        // No job can come for the flow until finish_greetings() has had its turn on this thread.
        owner_.shelf().put(call->flow, Descriptor(caller->socket.release()));
        answer(socket, *call);
      }
      forget(caller);
    };
    asio::async_read(caller->socket, asio::buffer(caller->bytes), on_greeting);
  }

  void forget(CallerPlace caller) {
    // Asio's destructor would turn the reset on closing off.
    error_code ignored;
    std::ignore = caller->socket.close(ignored);
    callers_.erase(caller);
  }

  void await_first_datagram() {
    datagrams_.async_wait(udp::socket::wait_read, [this](error_code) {
      await_first_datagram();
      while (hear_first_datagram()) {
      }
    });
  }

  // Each UDP flow gets a connected socket, bound to the address that was called: replies come from
  // that address, the kernel keeps strangers out, and drops are counted for each flow.
  bool hear_first_datagram() {
    std::array<char, kProbeBytes> bytes{};
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(in6_pktinfo))> control{};
    udp::endpoint peer;
    iovec part{bytes.data(), bytes.size()};
    msghdr message{.msg_name = peer.data(),
                   .msg_namelen = static_cast<socklen_t>(peer.capacity()),
                   .msg_iov = &part,
                   .msg_iovlen = 1,
                   .msg_control = control.data(),
                   .msg_controllen = control.size()};
    const ssize_t size = ::recvmsg(datagrams_.native_handle(), &message, MSG_DONTWAIT);
    if (size < 0) return false;
    const std::optional<Greeting> call = valid_call({bytes.data(), kGreetingBytes});
    const cmsghdr* header = CMSG_FIRSTHDR(&message);
    if (!call || header == nullptr) return true;
    if (call->flow == kProbeFlow && size == kProbeBytes) answer_probe(*call, message);
    if (size != kGreetingBytes || greeted_.contains(call->flow)) return true;

    const asio::ip::address called = called_address(*header);
    udp::socket socket = open_udp(called);
    socket.bind({called, port()});
    socket.connect(peer);
    answer(socket.native_handle(), *call);
    greeted_.emplace(call->flow, std::move(socket));
    answer_repeats(*call);
    return true;
  }

  // The message goes back as it came, and so from the address that was called.
  void answer_probe(const Greeting& call, msghdr& message) {
    std::ranges::copy(write_greeting(call.answer(), owner_.settings().token()),
                      static_cast<char*>(message.msg_iov->iov_base));
    cmsghdr* header = CMSG_FIRSTHDR(&message);
    if (header->cmsg_level == SOL_IP) {
      reinterpret_cast<in_pktinfo*>(CMSG_DATA(header))->ipi_ifindex = 0;
    } else {
      reinterpret_cast<in6_pktinfo*>(CMSG_DATA(header))->ipi6_ifindex = 0;
    }
    ::sendmsg(datagrams_.native_handle(), &message, MSG_DONTWAIT);
  }

  static asio::ip::address called_address(const cmsghdr& header) {
    if (header.cmsg_level == SOL_IP) {
      const auto* info = reinterpret_cast<const in_pktinfo*>(CMSG_DATA(&header));
      return asio::ip::address_v4(ntohl(info->ipi_addr.s_addr));
    }
    const auto* info = reinterpret_cast<const in6_pktinfo*>(CMSG_DATA(&header));
    return asio::ip::address_v6(std::to_array(info->ipi6_addr.s6_addr), info->ipi6_ifindex);
  }

  // The answer may have been lost, and the caller then asks again.
  void answer_repeats(const Greeting& call) {
    greeted_.at(call.flow).async_wait(udp::socket::wait_read, [this, call](error_code error) {
      if (error || !greeted_.contains(call.flow)) return;
      const int socket = greeted_.at(call.flow).native_handle();
      GreetingBytes bytes{};
      while (::recv(socket, bytes.data(), bytes.size(), MSG_DONTWAIT) == std::ssize(bytes)) {
        if (valid_call({bytes.data(), bytes.size()}) == call) answer(socket, call);
      }
      answer_repeats(call);
    });
  }

  DataPort& owner_;
  uint32_t port_ = 0;
  asio::io_context io_{1};
  tcp::acceptor acceptor_{io_};
  udp::socket datagrams_{io_};
  asio::steady_timer pause_{io_};
  std::list<Caller> callers_;
  std::map<uint32_t, udp::socket> greeted_;
  std::jthread thread_;
};

DataPort::DataPort(pb::OpenDataPort settings) : settings_(std::move(settings)) {
  if (settings_.token().size() != kTokenBytes || settings_.first_port() == 0 ||
      settings_.first_port() > settings_.last_port() || settings_.last_port() > UINT16_MAX) {
    throw unsound_order("this data port's token or range");
  }
  if (!settings_.network().empty()) choose_interface();
  listener_ = std::make_unique<Listener>(*this);
}

void DataPort::choose_interface() {
  const InterfaceAddress chosen = choose_address(list_interface_addresses(), settings_.network());
  address_ = chosen.address;
  source_ = SocketAddress::resolve(address_).at(0);
  // An address may be labelled "eth0:1".
  const std::string name = chosen.interface.substr(0, chosen.interface.find(':'));
  for (const NetworkLink& link : list_links()) {
    // In a routed fabric the address is on one of these, and stands for every uplink.
    if (link.name == name && !link.loopback && link.kind != "dummy") interface_ = name;
  }
  if (interface_.empty() || settings_.unbound()) return;
  // Before Linux 5.7 it takes CAP_NET_RAW.
  const Descriptor trial(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  bound_ = ::setsockopt(trial.get(), SOL_SOCKET, SO_BINDTODEVICE, name.data(), name.size()) == 0;
}

void DataPort::bind_to_interface(int socket) const {
  if (bound_ &&
      ::setsockopt(socket, SOL_SOCKET, SO_BINDTODEVICE, interface_.data(), interface_.size()) < 0) {
    throw socket_error("bind to " + interface_);
  }
}

DataPort::~DataPort() = default;

uint16_t DataPort::port() const { return listener_->port(); }

void DataPort::finish_greetings() { listener_->finish_greetings(); }

}  // namespace lockstep
