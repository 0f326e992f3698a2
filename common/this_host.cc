#include "common/this_host.h"

#include <pwd.h>
#include <unistd.h>
#include <array>
#include <climits>

#include "common/error.h"
#include "common/text.h"

namespace lockstep {

std::string own_host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  checked(::gethostname(name.data(), name.size() - 1), "read", "this host's name");
  return name.data();
}

std::string login_name() {
  const passwd* user = ::getpwuid(::getuid());
  return user == nullptr ? std::to_string(::getuid()) : printable(user->pw_name);
}

}  // namespace lockstep
