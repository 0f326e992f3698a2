#include "common/credentials.h"

#include <fmt/format.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <array>
#include <ctime>
#include <memory>

#include "common/error.h"
#include "common/files.h"
#include "common/random.h"
#include "common/text.h"
#include "common/units.h"

namespace lockstep {
namespace {

using Key = std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)>;
using Certificate = std::unique_ptr<X509, decltype(&X509_free)>;
using Bio = std::unique_ptr<BIO, decltype(&BIO_free)>;
using Extensions = std::vector<std::pair<int, std::string>>;

// A key holds whatever a host's calendar says, even one that has fallen back to 1970.
constexpr const char* kKeyValidFrom = "19500101000000Z";
constexpr const char* kKeyValidUntil = "99991231235959Z";

void require_openssl(bool succeeded) {
  if (!succeeded) throw failure("OpenSSL could not make the keys; check its configuration");
}

Key new_key() {
  Key key(EVP_EC_gen("P-256"), EVP_PKEY_free);
  require_openssl(key != nullptr);
  return key;
}

// With no issuer, the certificate signs itself.
Certificate certify(const std::string& name, EVP_PKEY* key, const Extensions& extensions,
                    X509* issuer, EVP_PKEY* issuer_key) {
  Certificate owned(X509_new(), X509_free);
  require_openssl(owned != nullptr);
  X509* certificate = owned.get();
  if (issuer == nullptr) issuer = certificate;
  X509_set_version(certificate, X509_VERSION_3);
  ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), random_word() >> 1);
  ASN1_TIME_set_string_X509(X509_getm_notBefore(certificate), kKeyValidFrom);
  ASN1_TIME_set_string_X509(X509_getm_notAfter(certificate), kKeyValidUntil);
  X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_ASC,
                             reinterpret_cast<const unsigned char*>(name.c_str()), -1, -1, 0);
  X509_set_issuer_name(certificate, X509_get_subject_name(issuer));
  X509_set_pubkey(certificate, key);

  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer, certificate, nullptr, nullptr, 0);
  for (const auto& [id, value] : extensions) {
    X509_EXTENSION* extension = X509V3_EXT_conf_nid(nullptr, &context, id, value.c_str());
    require_openssl(extension != nullptr && X509_add_ext(certificate, extension, -1) == 1);
    X509_EXTENSION_free(extension);
  }
  require_openssl(X509_sign(certificate, issuer_key, EVP_sha256()) > 0);
  return owned;
}

template <typename Write>
std::string written_pem(Write write) {
  const Bio memory(BIO_new(BIO_s_mem()), BIO_free);
  require_openssl(write(memory.get()) == 1);
  char* data = nullptr;
  const auto length = static_cast<size_t>(BIO_get_mem_data(memory.get(), &data));
  return {data, length};
}

std::string to_pem(X509* certificate) {
  return written_pem([&](BIO* out) { return PEM_write_bio_X509(out, certificate); });
}

std::string to_pem(EVP_PKEY* key) {
  return written_pem([&](BIO* out) {
    return PEM_write_bio_PrivateKey(out, key, nullptr, nullptr, 0, nullptr, nullptr);
  });
}

std::string issue_key_file(Role role, X509* authority, EVP_PKEY* authority_key) {
  const Key key = new_key();
  const Certificate certificate =
      certify(certificate_name(role), key.get(),
              {{NID_basic_constraints, "critical,CA:FALSE"},
               {NID_key_usage, "critical,digitalSignature"},
               {NID_ext_key_usage, role == Role::kAgent ? "serverAuth" : "clientAuth"},
               {NID_subject_alt_name, "DNS:" + certificate_name(role)}},
              authority, authority_key);
  return to_pem(key.get()) + to_pem(certificate.get()) + to_pem(authority);
}

std::string common_name(X509* certificate) {
  std::array<char, 128> name{};
  X509_NAME_get_text_by_NID(X509_get_subject_name(certificate), NID_commonName, name.data(),
                            name.size());
  return name.data();
}

// Keys get pasted into editors and secret stores, which indent them and add blank lines.
std::string without_padding(std::string_view pem) {
  std::string bare;
  for (const std::string& line : split(pem, '\n')) {
    if (!line.empty()) bare += line + "\n";
  }
  return bare;
}

int year_of(const ASN1_TIME* time) {
  std::tm parts{};
  ASN1_TIME_to_tm(time, &parts);
  return parts.tm_year + 1900;
}

// The keys of the first release hold for thirty years.
void check_calendar(const X509* certificate, std::string_view source) {
  const ASN1_TIME* from = X509_get0_notBefore(certificate);
  const ASN1_TIME* until = X509_get0_notAfter(certificate);
  if (X509_cmp_current_time(from) <= 0 && X509_cmp_current_time(until) >= 0) return;
  throw bad_input(fmt::format(
      "this machine's clock says {}, and {} holds from {} to {}; set the clock, or make new keys",
      year_of(nullptr), source, year_of(from), year_of(until)));
}

}  // namespace

std::string certificate_name(Role role) {
  return role == Role::kAgent ? "lockstep-agent" : "lockstep-controller";
}

ClusterKeys generate_cluster_keys() {
  const Key key = new_key();
  const Certificate authority = certify(
      "lockstep-cluster-" + random_hex(16), key.get(),
      {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"}, {NID_key_usage, "keyCertSign"}},
      nullptr, key.get());
  return {.controller_pem = issue_key_file(Role::kController, authority.get(), key.get()),
          .agent_pem = issue_key_file(Role::kAgent, authority.get(), key.get())};
}

Credentials parse_credentials(std::string_view pem, Role role, std::string_view source) {
  const std::string text = without_padding(pem);
  const Bio in(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_free);
  const auto no_password = [](char*, int, int, void*) { return 0; };
  const Key key(PEM_read_bio_PrivateKey(in.get(), nullptr, no_password, nullptr), EVP_PKEY_free);
  const Certificate own(PEM_read_bio_X509(in.get(), nullptr, no_password, nullptr), X509_free);
  const Certificate authority(PEM_read_bio_X509(in.get(), nullptr, no_password, nullptr),
                              X509_free);
  const std::string_view wanted = role == Role::kAgent ? "agent.pem" : "controller.pem";
  if (!key || !own || !authority || X509_check_private_key(own.get(), key.get()) != 1) {
    throw bad_input(fmt::format(
        "{} is not a whole Lockstep key; give the {} from 'lockstep keygen'", source, wanted));
  }
  if (common_name(own.get()) != certificate_name(role)) {
    throw bad_input(fmt::format("{} is the key of {}, not of {}; give {} instead", source,
                                common_name(own.get()), certificate_name(role), wanted));
  }
  // An agent may start before its host has set the clock.
  if (role != Role::kAgent) check_calendar(own.get(), source);
  return {to_pem(key.get()), to_pem(own.get()), to_pem(authority.get())};
}

Credentials load_credentials(const std::string& path, Role role) {
  return parse_credentials(read_file(path, 64 * kKiB), role, path);
}

}  // namespace lockstep
