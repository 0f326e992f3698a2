#pragma once

#include <map>
#include <string>
#include <vector>

#include "controller/session/session.h"
#include "controller/storage/disk_setup.h"
#include "controller/storage/latency_search.h"
#include "controller/storage/source.h"
#include "proto/meta.pb.h"
#include "proto/shape.pb.h"

namespace lockstep {

// In the order of MetaJob::Operation, in which each test leaves what the next needs.
const std::vector<std::string>& meta_test_names();

// One point of a metadata sweep.
struct MetaSetup {
  Settings settings;
  std::vector<DiskClient> clients;
  Params params;
  // Known from the preflight on.
  TargetSurvey targets;
};

// Runs metadata tests in any order. It knows what the workers' directories hold, and has whatever
// a test needs made off the clock.
class MetaBench {
 public:
  // Makes the scratch directories.
  MetaBench(Session& session, const MetaSetup& setup);

  pb::Measurement run(const std::string& test);
  // Removes them.
  void release();

 private:
  using Operation = pb::MetaJob::Operation;

  // The workers' files, or their subdirectories.
  struct Stock {
    // By host, how many each worker has. Empty while there are none.
    std::map<size_t, pb::MetaDetail> counts;
    bool renamed = false;
    bool opened = false;
  };

  pb::Measurement run_timed(Operation operation, const LoadTrial& load);
  void set_pace(double searched_ops_per_s);
  void start_afresh();
  template <typename Query>
  void ask_owners(const std::string& purpose);
  std::string scratch_of(const DiskClient& client) const;
  Stock& stock_for(Operation operation);

  // Makes the files if there are none, and takes them out of every cache that it can.
  void make_ready_to_look(Operation operation);
  void evict_on_clients(Operation operation);
  // The client whose files this one looks at.
  const DiskClient& owner_for(const DiskClient& client) const;
  SecondLook look_again_at(const pb::Measurement& figure);

  Group make_phase(Operation operation, Nanos duration);
  pb::MetaJob make_job(Operation operation, Nanos duration, const DiskClient& client);
  GroupRecord perform(Operation operation, const Group& phase);
  FileWork work_of(const pb::Measurement& measurement, Operation operation);
  void judge(pb::Measurement& measurement, Operation operation, const GroupRecord& record);

  Session& session_;
  const MetaSetup& setup_;
  const bool shared_;
  // For the phase at hand.
  pb::Pace pace_;
  std::string token_;
  // By host, where it is another's files that it looks at.
  std::map<size_t, size_t> owners_;
  bool evicted_ = false;
  Stock files_;
  Stock directories_;
};

}  // namespace lockstep
