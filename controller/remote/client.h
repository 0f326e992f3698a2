#pragma once

#include <functional>
#include <memory>
#include <string>

#include "controller/model/options.h"
#include "controller/store/archive.h"
#include "proto/service.pb.h"

namespace lockstep {

inline constexpr uint16_t kDefaultServicePort = 7450;

Option server_option();
// That, --key and --insecure, for a command that has no hosts of its own.
Options client_options();

// The service that --server names, as proto/service.proto describes it. Every call has a time
// limit, and throws the service's own words.
class ServiceClient final : public Archive {
 public:
  explicit ServiceClient(const Settings& settings);
  ~ServiceClient() override;

  pb::RunList list(const pb::RunQuery& query) override;
  pb::Result get(const std::string& name) override;
  pb::FigureHistories figures(const pb::FigureQuery& query) override;
  std::string set_baseline(const std::string& name, const std::string& run, bool replace) override;

  pb::RunSummary submit(const pb::Submission& submission);
  pb::DryRunReply dry_run(const pb::Submission& submission);
  pb::RunSummary cancel(const std::string& name);
  pb::FleetState fleet();
  pb::Schedules set_schedule(const pb::Schedule& schedule);
  // Returns when the run has ended, or `on_state` gives false. A broken connection is an Error
  // with the number ECONNRESET.
  void watch(const pb::WatchRequest& request,
             const std::function<bool(const pb::RunState&)>& on_state);

  // The options that reach this service again, for a message.
  const std::string& flags() const { return flags_; }

 private:
  struct Connection;
  std::unique_ptr<Connection> connection_;
  std::string flags_;
};

}  // namespace lockstep
