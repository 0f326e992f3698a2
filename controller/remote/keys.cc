#include "controller/remote/keys.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <fmt/format.h>

#include <array>
#include <climits>

#include "common/address.h"
#include "common/certificates.h"
#include "common/descriptor.h"
#include "common/error.h"
#include "common/files.h"
#include "common/text.h"
#include "common/this_host.h"
#include "controller/store/history.h"
#include "controller/store/labels.h"

namespace lockstep {
namespace {

constexpr const char* kIssuerPrefix = "lockstep-service-";

x509::KeyFile load_key_named(const std::string& path, std::string_view prefix,
                             std::string_view wanted) {
  x509::KeyFile file = x509::read_key_file(read_file(path, 64 * kKiB));
  if (!file.is_whole()) {
    throw bad_input(fmt::format("{} is not a whole Lockstep key; give {} from 'lockstep keygen'",
                                path, wanted));
  }
  if (const std::string name = x509::common_name(file.own.get()); !name.starts_with(prefix)) {
    throw bad_input(fmt::format("{} is the key of {}; give {} from 'lockstep keygen' instead", path,
                                name, wanted));
  }
  return file;
}

Credentials credentials_in(const x509::KeyFile& file) {
  return {x509::to_pem(file.key.get()), x509::to_pem(file.own.get()),
          x509::to_pem(file.authority.get())};
}

std::string alternative_name(const std::string& host) {
  in6_addr parsed{};
  const bool numeric = ::inet_pton(AF_INET, host.c_str(), &parsed) == 1 ||
                       ::inet_pton(AF_INET6, host.c_str(), &parsed) == 1;
  return (numeric ? "IP:" : "DNS:") + host;
}

std::string user_pem(const x509::KeyFile& issuer, const std::string& name) {
  return x509::to_pem(
      x509::issue(issuer, std::string(kUserCertificatePrefix) + name, "clientAuth", ""));
}

}  // namespace

void write_key_file(const std::string& path, const std::string& pem) {
  const Descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file && errno == EEXIST) {
    throw bad_input(path + " exists, and keys are never replaced; give another name");
  }
  if (!file) throw os_error("create", path).as_bad_input();
  write_all(file.get(), pem, path);
  checked(::fsync(file.get()), "write", path);
}

void make_service_keys(const std::filesystem::path& directory,
                       const std::vector<std::string>& more_names) {
  constexpr size_t kLongestLogin = 40;
  std::vector<std::string> names = {kServerCertificateName, "localhost", "127.0.0.1", "::1",
                                    own_host_name()};
  for (const std::string& name : more_names) names.push_back(parse_address(name).host);
  for (std::string& name : names) name = alternative_name(name);
  const x509::KeyFile issuer = x509::new_authority(kIssuerPrefix);
  const x509::KeyFile server =
      x509::issue(issuer, kServerCertificateName, "serverAuth", join(names, ","));
  write_key_file(directory / "issuer.pem", x509::to_pem(issuer));
  write_key_file(directory / "server.pem", x509::to_pem(server));
  write_key_file(directory / "user.pem", user_pem(issuer, login_name().substr(0, kLongestLogin)));
}

std::string make_user_key(const std::filesystem::path& directory, const std::string& name) {
  check_plain_name("user", name);
  const x509::KeyFile issuer =
      load_key_named(directory / "issuer.pem", kIssuerPrefix, "issuer.pem");
  std::string path = directory / (name + ".pem");
  write_key_file(path, user_pem(issuer, name));
  return path;
}

Credentials load_server_key(const std::string& path) {
  return credentials_in(load_key_named(path, kServerCertificateName, "server.pem"));
}

Credentials load_user_key(const std::string& path) {
  return credentials_in(
      load_key_named(path, kUserCertificatePrefix, "a user's key, such as user.pem,"));
}

std::string user_of_key(const std::string& path) {
  const x509::KeyFile file = load_key_named(path, kUserCertificatePrefix, "a user's key");
  return x509::common_name(file.own.get()).substr(kUserCertificatePrefix.size());
}

std::filesystem::path usual_service_state() { return own_history().directory() / "service"; }

}  // namespace lockstep
