#pragma once

#include <map>
#include <string>
#include <vector>

#include "controller/session/session.h"
#include "controller/storage/file_jobs.h"
#include "controller/storage/preflight.h"
#include "proto/placed_file.pb.h"

namespace lockstep {

// The files that --file names on each host, and each worker's part of them.
class NamedSet {
 public:
  // Looks at the files. Throws bad_input for one that the job would write and may not.
  NamedSet(Session& session, const DiskSetup& setup, const pb::FileJob& job);

  // Where each host's first file lies, for a survey.
  std::vector<DiskClient> clients() const;
  // Throws bad_input unless what is sure to be written or set aside fits.
  void require_room(const TargetSurvey& targets) const;

  // Makes and writes out what the job needs, off the clock.
  void make_ready();
  // Each host's job, with its files. `job` gives the rest.
  FileJobs jobs(const pb::FileJob& job) const;
  double working_set(const TargetSurvey& targets) const;
  // Removes the files or leaves them, as --unlink says.
  void leave();

 private:
  // One file on one host.
  struct Place {
    std::string target;
    pb::FoundFiles::File found;
    // What its users need it to be.
    uint64_t length = 0;
    bool to_fill = false;
    // As it was first found.
    pb::FileOrigin origin = pb::UNKNOWN_ORIGIN;

    bool is_users() const { return found.kind() >= pb::FoundFiles::File::FOREIGN; }
    pb::FilePlace at(const std::string& path) const;
  };
  // One worker's part of a file.
  struct Use {
    std::string path;
    uint64_t offset = 0;
    // 0 where there is no such part, for the reason given.
    uint64_t bytes = 0;
    std::string why_none;
  };
  struct HostFiles {
    // By path.
    std::map<std::string, Place> places;
    // Worker after worker.
    std::vector<Use> uses;
  };

  void name_files();
  void find(const std::vector<size_t>& hosts);
  void measure_out(Use& use, Place& place, uint64_t worker) const;
  void refuse_unusable() const;
  bool takes_whole_length(const Place& place) const;
  void make(const std::vector<size_t>& hosts);
  void lay_out(const std::vector<size_t>& hosts);
  pb::LeaveFiles leaving(const HostFiles& files) const;
  pb::DiskFile disk_file(const std::string& path, const Place& place) const;
  std::vector<size_t> live_hosts() const;

  Session& session_;
  const DiskSetup& setup_;
  const pb::FileJob& job_;
  std::map<size_t, HostFiles> hosts_;
};

// Throws bad_input for a pattern that cannot be used with these TARGETs.
void check_file_patterns(const Settings& settings);

}  // namespace lockstep
