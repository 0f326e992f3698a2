#include "controller/service/tokens.h"

#include <fmt/format.h>
#include <openssl/sha.h>

#include <fmt/ranges.h>
#include <array>

#include "common/error.h"
#include "common/random.h"
#include "controller/store/labels.h"

namespace lockstep {
namespace {

constexpr size_t kTokenDigits = 48;

std::string token_digest(const std::string& token) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(token.data()), token.size(), digest.data());
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

Bearer bearer_in(const Database::Row& row) { return {row.text(0), row.integer(1) != 0}; }

}  // namespace

std::string Tokens::issue(const Bearer& bearer) {
  check_plain_name("user", bearer.name);
  std::string token = random_hex(kTokenDigits);
  database_.run("REPLACE INTO tokens VALUES (?, ?, ?)",
                {bearer.name, token_digest(token), int64_t{bearer.read_only ? 1 : 0}});
  return token;
}

void Tokens::revoke(const std::string& name) {
  if (database_.integer("SELECT count(*) FROM tokens WHERE name = ?", {name}) == 0) {
    throw bad_input(fmt::format("'{}' has no token; see 'lockstep token'", name));
  }
  database_.run("DELETE FROM tokens WHERE name = ?", {name});
}

std::optional<Bearer> Tokens::bearer_of(const std::string& token) {
  std::optional<Bearer> found;
  database_.run("SELECT name, read_only FROM tokens WHERE digest = ?", {token_digest(token)},
                [&](const Database::Row& row) { found = bearer_in(row); });
  return found;
}

std::vector<Bearer> Tokens::bearers() {
  std::vector<Bearer> all;
  database_.run("SELECT name, read_only FROM tokens ORDER BY name", {},
                [&](const Database::Row& row) { all.push_back(bearer_in(row)); });
  return all;
}

}  // namespace lockstep
