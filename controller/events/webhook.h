#pragma once

#include <string>

#include "common/clock.h"

namespace lockstep {

// An http:// or https:// URL that takes JSON. Its path is often a secret, so no message quotes it.
class Webhook {
 public:
  // Throws bad_input for any other URL.
  explicit Webhook(const std::string& url);

  const std::string& host() const { return host_; }
  // Returns the reply's status. Throws if there is none within the time. TLS is verified.
  unsigned post(const std::string& json, Nanos limit) const;

 private:
  bool is_tls_ = false;
  std::string host_;
  std::string port_;
  std::string authority_;
  std::string target_;
};

}  // namespace lockstep
