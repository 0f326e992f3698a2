#pragma once

#include <memory>
#include <optional>

#include "common/address.h"
#include "common/credentials.h"
#include "controller/service/service.h"

namespace lockstep {

// Serves proto/service.proto for as long as it lives. With no key it serves anyone, unencrypted.
class GrpcApi {
 public:
  GrpcApi(Service service, const Address& address, const std::optional<Credentials>& key);
  ~GrpcApi();

  uint16_t port() const;

 private:
  struct Server;
  std::unique_ptr<Server> server_;
};

}  // namespace lockstep
