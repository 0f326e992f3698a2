#include "common/credentials.h"

#include <fmt/format.h>

#include <ctime>

#include "common/certificates.h"
#include "common/error.h"
#include "common/files.h"
#include "common/units.h"

namespace lockstep {
namespace {

int year_of(const ASN1_TIME* time) {
  std::tm parts{};
  ASN1_TIME_to_tm(time, &parts);
  return parts.tm_year + 1900;
}

// Today's keys never expire, but stored ones and a site's own certificates may.
void check_calendar(const X509* certificate, std::string_view source) {
  const ASN1_TIME* from = X509_get0_notBefore(certificate);
  const ASN1_TIME* until = X509_get0_notAfter(certificate);
  if (X509_cmp_current_time(from) <= 0 && X509_cmp_current_time(until) >= 0) return;
  throw bad_input(fmt::format(
      "this machine's clock says {}, and {} holds from {} to {}; set the clock, or make new keys",
      year_of(nullptr), source, year_of(from), year_of(until)));
}

}  // namespace

std::string certificate_name(KeyRole role) {
  return role == KeyRole::kAgent ? "lockstep-agent" : "lockstep-controller";
}

ClusterKeys generate_cluster_keys() {
  const x509::KeyFile authority = x509::new_authority("lockstep-cluster-");
  const auto key_of = [&](KeyRole role, const std::string& usage) {
    const std::string name = certificate_name(role);
    return x509::to_pem(x509::issue(authority, name, usage, "DNS:" + name));
  };
  return {.controller_pem = key_of(KeyRole::kController, "clientAuth"),
          .agent_pem = key_of(KeyRole::kAgent, "serverAuth")};
}

Credentials parse_credentials(std::string_view pem, KeyRole role, std::string_view source) {
  const x509::KeyFile file = x509::read_key_file(pem);
  const std::string_view wanted = role == KeyRole::kAgent ? "agent.pem" : "controller.pem";
  if (!file.is_whole()) {
    throw bad_input(fmt::format(
        "{} is not a whole Lockstep key; give the {} from 'lockstep keygen'", source, wanted));
  }
  if (const std::string name = x509::common_name(file.own.get()); name != certificate_name(role)) {
    throw bad_input(fmt::format("{} is the key of {}, not of {}; give {} instead", source, name,
                                certificate_name(role), wanted));
  }
  // An agent may start before its host has set the clock.
  if (role != KeyRole::kAgent) check_calendar(file.own.get(), source);
  return {x509::to_pem(file.key.get()), x509::to_pem(file.own.get()),
          x509::to_pem(file.authority.get())};
}

Credentials load_credentials(const std::string& path, KeyRole role) {
  return parse_credentials(read_file(path, 64 * kKiB), role, path);
}

}  // namespace lockstep
