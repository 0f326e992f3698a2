#include "agent/targets/s3/signer.h"

#include <absl/strings/escaping.h>
#include <fmt/format.h>
#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <boost/url/encode.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>

#include "common/error.h"

namespace lockstep {
namespace {

constexpr size_t kDigestBytes = 32;

void require_openssl(bool worked) {
  if (!worked) throw failure("OpenSSL cannot sign a request; check its configuration");
}

}  // namespace

Signer::Signer(const pb::ObjectKeys& keys, std::string region, std::string service)
    : keys_(keys),
      region_(std::move(region)),
      service_(std::move(service)),
      digest_(EVP_MD_CTX_new(), EVP_MD_CTX_free),
      mac_(nullptr, EVP_MAC_CTX_free) {
  const std::unique_ptr<EVP_MAC, void (*)(EVP_MAC*)> algorithm(
      EVP_MAC_fetch(nullptr, "HMAC", nullptr), EVP_MAC_free);
  require_openssl(algorithm && digest_ &&
                  EVP_DigestInit_ex(digest_.get(), EVP_sha256(), nullptr) == 1);
  mac_.reset(EVP_MAC_CTX_new(algorithm.get()));
  std::string name = "SHA256";
  const std::array parameters = {
      OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, name.data(), 0),
      OSSL_PARAM_construct_end()};
  require_openssl(mac_ && EVP_MAC_CTX_set_params(mac_.get(), parameters.data()) == 1);
}

std::string Signer::authorization(const Request& request) {
  std::string canonical = fmt::format("{}\n{}\n{}\n", request.method, request.path, request.query);
  std::string names;
  for (const auto& [name, value] : request.headers) {
    canonical.append(name).append(":").append(value).append("\n");
    names.append(names.empty() ? "" : ";").append(name);
  }
  canonical.append("\n").append(names).append("\n").append(request.payload_hash);
  const std::string& time = request.headers.at("x-amz-date");
  const std::string day = time.substr(0, 8);
  std::string key;
  if (std::exchange(day_, day) != day) {
    key = "AWS4" + keys_.secret_key();
    for (const std::string& part : {day, region_, service_, std::string("aws4_request")})
      key = hmac(&key, part);
  }
  const std::string scope = fmt::format("{}/{}/{}/aws4_request", day, region_, service_);
  const std::string signature =
      hmac(key.empty() ? nullptr : &key, fmt::format("AWS4-HMAC-SHA256\n{}\n{}\n{}", time, scope,
                                                     hash_of(std::as_bytes(std::span(canonical)))));
  return fmt::format("AWS4-HMAC-SHA256 Credential={}/{}, SignedHeaders={}, Signature={}",
                     keys_.access_key(), scope, names, absl::BytesToHexString(signature));
}

std::string Signer::hash_of(std::span<const std::byte> data) {
  std::string hash(kDigestBytes, '\0');
  require_openssl(EVP_DigestInit_ex2(digest_.get(), nullptr, nullptr) == 1 &&
                  EVP_DigestUpdate(digest_.get(), data.data(), data.size()) == 1 &&
                  EVP_DigestFinal_ex(digest_.get(), reinterpret_cast<unsigned char*>(hash.data()),
                                     nullptr) == 1);
  return absl::BytesToHexString(hash);
}

std::string Signer::hmac(const std::string* key, std::string_view text) {
  const auto bytes = [](const char* data) { return reinterpret_cast<const unsigned char*>(data); };
  std::string code(kDigestBytes, '\0');
  size_t length = 0;
  require_openssl(EVP_MAC_init(mac_.get(), key == nullptr ? nullptr : bytes(key->data()),
                               key == nullptr ? 0 : key->size(), nullptr) == 1 &&
                  EVP_MAC_update(mac_.get(), bytes(text.data()), text.size()) == 1 &&
                  EVP_MAC_final(mac_.get(), reinterpret_cast<unsigned char*>(code.data()), &length,
                                code.size()) == 1);
  return code;
}

std::string encode_path(std::string_view path) {
  return boost::urls::encode(path, boost::urls::unreserved_chars + '/');
}

std::string encode_query(const std::map<std::string, std::string>& query) {
  std::string text;
  for (const auto& [name, value] : query)
    text += fmt::format("{}{}={}", text.empty() ? "" : "&", name,
                        boost::urls::encode(value, boost::urls::unreserved_chars));
  return text;
}

}  // namespace lockstep
