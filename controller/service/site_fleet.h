#pragma once

#include <mutex>
#include <string>

#include "common/descriptor.h"
#include "controller/fleet/fleet.h"
#include "controller/model/options.h"

namespace lockstep {

// The service's hosts. Its host file may be edited at any time; while the file cannot be read, the
// hosts are those that it last gave. Threads may share one.
class SiteFleet {
 public:
  // Throws if they cannot be read now. The settings must outlive this.
  explicit SiteFleet(const Settings& site);

  // The service's settings, with a host file that can be read.
  Settings site();
  // It may be a few seconds old, since reading it can ask DNS or a cluster.
  std::shared_ptr<const FleetSpec> recent();
  // Empty while all is well.
  std::string error();

 private:
  void read_again();
  void follow_host_file();

  const Settings& site_;
  std::mutex mutex_;
  std::shared_ptr<const FleetSpec> fleet_;
  Instant due_;
  std::string error_;
  std::string text_;
  // In memory, since an inventory may hold secrets.
  Descriptor sound_copy_;
};

}  // namespace lockstep
