#pragma once

#include <openssl/types.h>
#include <map>
#include <memory>
#include <span>
#include <string>

#include "proto/objects.pb.h"

namespace lockstep {

inline constexpr std::string_view kUnsignedPayload = "UNSIGNED-PAYLOAD";

// AWS's Signature Version 4, for one thread.
class Signer {
 public:
  struct Request {
    std::string_view method;
    // Both are encoded, as they are sent.
    std::string_view path;
    std::string_view query;
    // All are signed. Their names are in lower case, and "x-amz-date" is among them.
    const std::map<std::string_view, std::string>& headers;
    std::string_view payload_hash;
  };

  Signer(const pb::ObjectKeys& keys, std::string region, std::string service = "s3");

  // The value of the Authorization header.
  std::string authorization(const Request& request);
  // SHA-256, in hexadecimal.
  std::string hash_of(std::span<const std::byte> data);

 private:
  // A null key is the last one.
  std::string hmac(const std::string* key, std::string_view text);

  const pb::ObjectKeys& keys_;
  std::string region_;
  std::string service_;
  // Whose key the HMAC holds.
  std::string day_;
  std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> digest_;
  std::unique_ptr<EVP_MAC_CTX, void (*)(EVP_MAC_CTX*)> mac_;
};

// Each as the signature needs it: only letters, digits and "-._~" stay, and a path's slashes.
std::string encode_path(std::string_view path);
std::string encode_query(const std::map<std::string, std::string>& query);

}  // namespace lockstep
