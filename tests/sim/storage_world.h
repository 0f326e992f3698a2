#pragma once

#include <deque>
#include <list>
#include <set>

#include "controller/session/wire.h"
#include "proto/result.pb.h"
#include "proto/witness.pb.h"
#include "tests/sim/storage_worker.h"

namespace lockstep::sim {

// LOCKSTEP_FILERS=2000 tries more.
inline uint64_t filers_to_try(uint64_t usual) {
  const char* wanted = std::getenv("LOCKSTEP_FILERS");  // NOLINT(concurrency-mt-unsafe)
  return wanted != nullptr ? std::stoull(wanted) : usual;
}

// Agents on machines of their own, which mount one simulated filer at /filer. No real time passes.
class StorageWorld final : public lockstep::Wire {
 public:
  explicit StorageWorld(const FilerTruth& truth) : truth_(truth), filer_(truth) {}

  // Runs a plan file's text, whose tests need no target, and judges its checks.
  pb::Result run(const std::string& plan);
  // Lockstep's directories that are on the filer.
  const std::set<std::string>& scratches() const { return scratches_; }

  // For each measured phase of a test, the share of its reads that the server's cache served.
  const std::vector<double>& cached_shares(const std::string& test) const {
    return cached_shares_.at(test);
  }
  double written_bytes() const { return filer_.written_bytes(); }

  void send(size_t host, const pb::Command& command) override;
  void drop(size_t host) override;
  std::optional<LinkEvent> next(Instant deadline) override;
  Instant now() const override { return now_; }
  bool interrupted() const override { return false; }

 private:
  // One host's part of a group.
  struct Pool {
    size_t host = 0;
    pb::Group group;
    Nanos interval{0};
    Instant start;
    int64_t intervals_sent = 0;
    bool is_running = false;
    bool has_finished = false;
    std::vector<StorageWorker> workers;

    Instant interval_ends() const;
  };

  Any answer(size_t host, const Any& query);
  pb::PlaceTimes sample(size_t host, const pb::SamplePlaces& query);
  pb::Report& report_from(size_t host) { return events_.emplace_back(host).report.emplace(); }
  void start(size_t host, Instant at);
  void advance(Instant deadline);
  void report_on(Pool& pool);
  void send_interval(Pool& pool, bool is_last);
  pb::Record collect(Pool& pool);
  pb::Record observe(const Pool& pool) const;
  void add_signals(const Pool& pool, pb::Record& record) const;

  FilerTruth truth_;
  Filer filer_;
  std::mt19937_64 random_{truth_.seed};
  // Of the phase under way.
  double disk_bytes_before_ = 0;
  double phase_bytes_ = 0;
  double phase_block_ = 0;
  Instant phase_ended_;
  bool phase_writes_ = false;
  double last_hit_bytes_ = 0;
  double last_read_bytes_ = 0;
  std::map<std::string, std::vector<double>> cached_shares_;
  Instant now_ = Instant(1000h);
  std::deque<LinkEvent> events_;
  std::list<Pool> pools_;
  std::set<std::string> scratches_;
  // By path.
  std::map<std::string, uint64_t> named_file_bytes_;
};

}  // namespace lockstep::sim
