#include "common/certificates.h"

#include <openssl/pem.h>

#include <array>

#include "common/error.h"
#include "common/random.h"
#include "common/text.h"

namespace lockstep::x509 {
namespace {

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

// Keys get pasted into editors and secret stores, which indent them and add blank lines.
std::string without_padding(std::string_view pem) {
  std::string bare;
  for (const std::string& line : split(pem, '\n')) {
    if (!line.empty()) bare += line + "\n";
  }
  return bare;
}

}  // namespace

bool KeyFile::is_whole() const {
  return key && own && authority && X509_check_private_key(own.get(), key.get()) == 1;
}

KeyFile read_key_file(std::string_view pem) {
  const std::string text = without_padding(pem);
  const Bio in(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_free);
  const auto no_password = [](char*, int, int, void*) { return 0; };
  KeyFile file;
  file.key.reset(PEM_read_bio_PrivateKey(in.get(), nullptr, no_password, nullptr));
  file.own.reset(PEM_read_bio_X509(in.get(), nullptr, no_password, nullptr));
  file.authority.reset(PEM_read_bio_X509(in.get(), nullptr, no_password, nullptr));
  return file;
}

KeyFile new_authority(const std::string& prefix) {
  KeyFile file{.key = new_key()};
  file.own = certify(
      prefix + random_hex(16), file.key.get(),
      {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"}, {NID_key_usage, "keyCertSign"}},
      nullptr, file.key.get());
  file.authority.reset(X509_dup(file.own.get()));
  return file;
}

KeyFile issue(const KeyFile& issuer, const std::string& name, const std::string& usage,
              const std::string& alternative_names) {
  KeyFile file{.key = new_key()};
  Extensions extensions = {{NID_basic_constraints, "critical,CA:FALSE"},
                           {NID_key_usage, "critical,digitalSignature"},
                           {NID_ext_key_usage, usage}};
  if (!alternative_names.empty()) extensions.emplace_back(NID_subject_alt_name, alternative_names);
  file.own = certify(name, file.key.get(), extensions, issuer.own.get(), issuer.key.get());
  file.authority.reset(X509_dup(issuer.own.get()));
  return file;
}

std::string common_name(X509* certificate) {
  std::array<char, 128> name{};
  X509_NAME_get_text_by_NID(X509_get_subject_name(certificate), NID_commonName, name.data(),
                            name.size());
  return name.data();
}

std::string to_pem(X509* certificate) {
  return written_pem([&](BIO* out) { return PEM_write_bio_X509(out, certificate); });
}

std::string to_pem(EVP_PKEY* key) {
  return written_pem([&](BIO* out) {
    return PEM_write_bio_PrivateKey(out, key, nullptr, nullptr, 0, nullptr, nullptr);
  });
}

std::string to_pem(const KeyFile& file) {
  return to_pem(file.key.get()) + to_pem(file.own.get()) + to_pem(file.authority.get());
}

}  // namespace lockstep::x509
