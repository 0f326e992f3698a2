#pragma once

#include <optional>
#include <string>
#include <vector>

#include "controller/store/database.h"

namespace lockstep {

struct Bearer {
  std::string name;
  bool read_only = false;
};

// Who may use the page and the HTTP API. Only a digest of each token is kept.
class Tokens {
 public:
  explicit Tokens(Database& database) : database_(database) {}

  // Returns the new token, which replaces any other of that name.
  std::string issue(const Bearer& bearer);
  void revoke(const std::string& name);
  std::optional<Bearer> bearer_of(const std::string& token);
  std::vector<Bearer> bearers();

 private:
  Database& database_;
};

}  // namespace lockstep
