#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/engines.h"
#include "common/file_job.h"
#include "controller/fleet/host_list.h"
#include "controller/model/group.h"
#include "controller/model/options.h"
#include "controller/storage/disk_tests.h"

namespace lockstep {

// One host's part in a disk test.
struct DiskClient {
  size_t host = 0;
  std::string target;
  uint64_t threads = 1;
};

// One point of a disk sweep.
struct DiskSetup {
  Settings settings;
  std::vector<DiskClient> clients;
  // What every test shares. Each adds its own access, pattern and files.
  pb::FileJob job;
  // Set where a run has several TARGETs, to tell their results apart.
  std::string target_label;

  uint64_t workers() const;
  bool auto_size() const { return settings.text("size") == "auto"; }
  // The user named a size.
  bool has_size() const {
    return settings.has("total-size") || (settings.given("size") && !auto_size());
  }
  const EngineAbilities& engine() const { return engine_abilities(job.engine().name()); }
  bool uses_files() const { return engine().moves_data; }
  // A worker's bytes, in all of its files.
  uint64_t size() const { return job.files().size() * files_per_worker(job); }
  // The largest, where there is a mix.
  uint64_t block() const { return job.source().block(); }
  bool has_test(const std::string& name) const;
  // The bytes that one worker's files take.
  double space_per_worker() const;
  // Sets a worker's size, and with it a block that was not given, as the rules allow.
  void resize(uint64_t worker_bytes);
  Params params() const;
};

// `own_threads` lets a host file's threads= stand; a sweep over threads overrides it.
std::vector<DiskClient> disk_clients(const Settings& point, const std::string& target,
                                     const std::vector<HostSpec>& hosts, bool own_threads);
DiskSetup read_disk_setup(const Settings& point, const std::string& target,
                          const std::vector<HostSpec>& hosts, bool own_threads);

// Why these settings cannot work together, with the remedy; nothing if they can.
std::optional<std::string> why_impossible(const DiskSetup& setup);

// "clients" and "threads"; where hosts differ, that is the most, beside "fewest_threads".
void add_client_params(Params& params, const std::vector<DiskClient>& clients);

}  // namespace lockstep
