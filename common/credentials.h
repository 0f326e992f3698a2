#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace lockstep {

// A cluster has one authority, whose key is thrown away once it has signed one certificate for
// each role. A certificate names its role and no host, so hosts may be given by name or address,
// and its key usage stops either role from acting as the other.
enum class KeyRole : uint8_t { kController, kAgent };

// The name in that role's certificate.
std::string certificate_name(KeyRole role);

// The content of each role's key file: its private key, its certificate and the authority's.
struct ClusterKeys {
  std::string controller_pem;
  std::string agent_pem;
};
ClusterKeys generate_cluster_keys();

// The three parts of a key file, each as PEM.
struct Credentials {
  std::string private_key;
  std::string certificate;
  std::string authority;
};

// Throw bad_input for anything but a key of that role. `source` is for messages.
Credentials parse_credentials(std::string_view pem, KeyRole role, std::string_view source);
Credentials load_credentials(const std::string& path, KeyRole role);

}  // namespace lockstep
