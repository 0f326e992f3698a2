#pragma once

#include <set>
#include "controller/storage/target_survey.h"
#include "proto/named_file.pb.h"

namespace lockstep {

// Files at names that the user chose. Each is Lockstep's, missing, or the user's own; see
// named_file.proto.
class NamedFiles {
 public:
  using Found = pb::FoundFiles::File;
  struct File {
    // Its `length` is what its users need it to be.
    pb::FilePlace place;
    Found found;
    // It is to be made, or written out.
    bool is_wanted = false;
    // A test has done that, or written to it.
    bool is_changed = false;

    bool is_users() const { return found.kind() >= Found::FOREIGN; }
    uint64_t lacking() const { return place.length() - std::min(place.length(), found.size()); }
    // A user's file is a target in itself, since it may be a link or a device.
    std::string survey_target() const { return is_users() ? place.path() : place.target(); }
    // Without its id and its generation.
    pb::DiskFile for_job() const;
  };
  // By path.
  using HostFiles = std::map<std::string, File>;

  // `removes` says what becomes of them when the set is released, or the run ends.
  NamedFiles(Session& session, bool removes) : session_(session), removes_(removes) {}

  File& add(size_t host, const std::string& target, const std::string& path);
  std::map<size_t, HostFiles> hosts;

  // Changes nothing. A user's empty file is lent to a test that `writes`, and to no other.
  void find(const std::vector<size_t>& some, bool writes, const pb::FileJob::Data& expected = {});
  // `fills_them` is false where a test may write only a part of what the files lack.
  void require_room(const TargetSurvey& survey, bool fills_them, const std::string& sized_by) const;
  // Those that are wanted. `keep_data` is as in LeaveFiles.
  void make(const std::vector<size_t>& some, pb::MakeFiles::Room room, bool keep_data);
  void release();
  std::set<std::string> paths_within_targets() const;

 private:
  pb::LeaveFiles leaving(const HostFiles& files) const;

  Session& session_;
  bool removes_;
  bool keep_data_ = false;
};

}  // namespace lockstep
