#include "agent/probes/netlink.h"

#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <sys/socket.h>

#include "common/descriptor.h"

namespace lockstep {
namespace {

void skip_aligned(std::string_view& bytes, size_t size) {
  bytes.remove_prefix(std::min<size_t>(NLMSG_ALIGN(size), bytes.size()));
}

}  // namespace

std::map<int, std::string_view> attributes_in(std::string_view bytes) {
  std::map<int, std::string_view> attributes;
  for (rtattr header{}; (header = value_in<rtattr>(bytes)).rta_len >= sizeof header;) {
    attributes[header.rta_type & NLA_TYPE_MASK] =
        bytes.substr(sizeof header, header.rta_len - sizeof header);
    skip_aligned(bytes, header.rta_len);
  }
  return attributes;
}

std::string attribute(uint16_t type, const std::string& value) {
  return bytes_of(rtattr{static_cast<uint16_t>(sizeof(rtattr) + value.size()), type}) + value;
}

std::vector<std::string> ask_kernel(int protocol, uint16_t type, uint16_t flags,
                                    const std::string& body) {
  const Descriptor kernel(::socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, protocol));
  const std::string request =
      bytes_of(nlmsghdr{.nlmsg_len = static_cast<uint32_t>(sizeof(nlmsghdr) + body.size()),
                        .nlmsg_type = type,
                        .nlmsg_flags = static_cast<uint16_t>(NLM_F_REQUEST | flags)}) +
      body;
  std::vector<std::string> replies;
  if (::send(kernel.get(), request.data(), request.size(), 0) < 0) return replies;
  std::string room(size_t{1} << 16, 0);
  for (ssize_t size = 0; (size = ::recv(kernel.get(), room.data(), room.size(), 0)) > 0;) {
    for (std::string_view rest(room.data(), size); !rest.empty();) {
      const auto header = value_in<nlmsghdr>(rest);
      if (header.nlmsg_type < NLMSG_MIN_TYPE || header.nlmsg_len < sizeof header) return replies;
      replies.emplace_back(rest.substr(sizeof header, header.nlmsg_len - sizeof header));
      if ((header.nlmsg_flags & NLM_F_MULTI) == 0) return replies;
      skip_aligned(rest, header.nlmsg_len);
    }
  }
  return replies;
}

}  // namespace lockstep
