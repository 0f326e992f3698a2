#pragma once

#include <set>
#include "controller/session/session.h"
#include "controller/storage/setup.h"

namespace lockstep {

// The directories of Lockstep's own in which a set's files lie: new ones that go when the set does,
// or with --keep one that stays.
class Scratch {
 public:
  // With `shared`, all hosts work in one. Both references must outlive this.
  Scratch(Session& session, const Setup& setup, bool shared);

  bool is_kept() const { return !kept_name_.empty(); }
  // Where that host's files lie.
  std::string of(size_t host) const;
  // "TARGET/lockstep-NAME", for messages.
  std::string path() const { return setup_.clients[0].target + "/" + of(0); }
  std::set<std::string> names() const;

  // Each does nothing if it has been done.
  void make();
  void release(bool holds_files = true);
  // For a write that begins anew. Unless the files are kept, old ones go, and of() changes.
  void renew();

 private:
  HostTargets owners() const;

  Session& session_;
  const Setup& setup_;
  bool shared_;
  std::string kept_name_;
  std::string token_;
  bool made_ = false;
};

// "lockstep-NAME". Throws bad_input unless NAME is a plain word.
std::string kept_directory(const std::string& name);

}  // namespace lockstep
