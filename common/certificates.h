#pragma once

#include <openssl/x509v3.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

// What the makers of key files share. It brings OpenSSL's headers.
namespace lockstep::x509 {

using Key = std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)>;
using Certificate = std::unique_ptr<X509, decltype(&X509_free)>;

// A key file's parts. Any may be null.
struct KeyFile {
  Key key{nullptr, EVP_PKEY_free};
  Certificate own{nullptr, X509_free};
  Certificate authority{nullptr, X509_free};

  bool is_whole() const;
};
KeyFile read_key_file(std::string_view pem);

// An authority signs itself. Its name is `prefix` and some random digits.
KeyFile new_authority(const std::string& prefix);
// `usage` is "serverAuth" or "clientAuth", and `alternative_names` such as "DNS:a,IP:::1".
KeyFile issue(const KeyFile& issuer, const std::string& name, const std::string& usage,
              const std::string& alternative_names);

std::string common_name(X509* certificate);
std::string to_pem(X509* certificate);
std::string to_pem(EVP_PKEY* key);
std::string to_pem(const KeyFile& file);

}  // namespace lockstep::x509
