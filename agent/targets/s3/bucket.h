#pragma once

#include <mutex>

#include "agent/core/run_context.h"
#include "agent/targets/s3/http_connection.h"
#include "common/histogram.h"
#include "common/target.h"
#include "proto/objects.pb.h"
#include "proto/record.pb.h"

namespace lockstep {

// A bucket and the ways to it, as a run first found them.
struct Bucket {
  // Throws bad_input if an endpoint cannot be reached.
  static std::shared_ptr<Bucket> of(const std::string& target, RunContext& context);

  Target url;
  std::string region;
  pb::ObjectKeys keys;
  // What comes before a key in a request's path, and before a name beneath the target in a key.
  std::string path;
  std::string prefix;
  std::vector<Gateway> gateways;
  // Hosts begin at different places in that list.
  size_t first_gateway = 0;
  std::atomic<uint64_t> headway = 0;

  std::string name_of(std::string_view key) const;
};

// The agent's own keys serve where the controller sends none.
void keep_object_keys(const pb::ObjectKeys& keys, RunContext& context);

// What the clients of one query or phase have done. Any thread may use it.
class ObjectTraffic {
 public:
  explicit ObjectTraffic(const Bucket& bucket);

  // Deals the gateways out in turn.
  size_t next_gateway() {
    return (bucket_.first_gateway + connections_++) % bucket_.gateways.size();
  }

  struct Exchange {
    Nanos time{0};
    std::optional<Nanos> first_byte;
    uint64_t read_bytes = 0;
    uint64_t written_bytes = 0;
  };
  void count(size_t gateway, const Exchange& exchange);
  // The cause is a status, or a word of kRetryCauses.
  void count_retry(size_t gateway, std::string_view cause);
  void count_reconnect() { ++reconnects_; }

  std::vector<pb::Counter> counters() const;
  // The record has what was done between the first two.
  void start_clock();
  void stop_clock();
  void describe(pb::Record& record) const;
  uint64_t timed_requests() const;

 private:
  struct GatewayTotals {
    uint64_t bytes = 0;
    Histogram request_ns;
    Histogram first_byte_ns;
    Nanos throttled_until{0};
  };

  const Bucket& bucket_;
  std::atomic<size_t> connections_ = 0;
  std::atomic<uint64_t> reconnects_ = 0;
  mutable std::mutex mutex_;
  uint64_t requests_ = 0;
  uint64_t read_bytes_ = 0;
  uint64_t written_bytes_ = 0;
  std::map<std::string, uint64_t, std::less<>> retries_;
  std::optional<Instant> started_at_;
  std::vector<GatewayTotals> timed_;
};

}  // namespace lockstep
