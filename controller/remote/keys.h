#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "common/credentials.h"

namespace lockstep {

// A service's keys come from an authority of their own, so no agent accepts them. Its key is kept,
// as issuer.pem, for the users who join later.

inline constexpr const char* kServerCertificateName = "lockstep-server";
// A user's certificate has this before the user's name.
inline constexpr std::string_view kUserCertificatePrefix = "lockstep-user:";

// Writes issuer.pem, server.pem, and user.pem for whoever runs this. For browsers, the server's
// certificate has this host's names and `more_names`.
void make_service_keys(const std::filesystem::path& directory,
                       const std::vector<std::string>& more_names);
// Writes NAME.pem, and returns its path.
std::string make_user_key(const std::filesystem::path& directory, const std::string& name);
// For its owner alone, and never over another file.
void write_key_file(const std::string& path, const std::string& pem);

// Throw bad_input for a key of any other kind.
Credentials load_server_key(const std::string& path);
Credentials load_user_key(const std::string& path);
std::string user_of_key(const std::string& path);

// Where 'lockstep serve' keeps its state with no --state.
std::filesystem::path usual_service_state();

}  // namespace lockstep
