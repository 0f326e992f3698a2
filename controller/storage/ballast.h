#pragma once

#include "controller/search/trial.h"
#include "controller/storage/sample.h"
#include "controller/storage/scratch.h"
#include "controller/storage/target_survey.h"
#include "proto/file_job.pb.h"

namespace lockstep {

// What reading the ballast showed of writes that the cache still held.
struct Drain {
  // Its rate at the end, when those were gone.
  double quiet_bytes_per_s = 0;
  // How much longer it took than that rate explains.
  double delay_s = 0;
  // It had as much in flight as the test, so no writes can truly be faster than that rate.
  bool is_as_loaded = false;
  double cache_bytes = 0;
};

// Files that are larger than a cache which no call can empty. Reading them pushes all else out of
// it, and what it had not yet written goes to the disks first.
class Ballast {
 public:
  // `set_bytes` of the free space are for a set whose size was given.
  Ballast(Session& session, const Setup& setup, TargetSurvey survey, double set_bytes);
  Ballast(const Ballast&) = delete;
  Ballast& operator=(const Ballast&) = delete;

  // The one of this test and TARGET, if it has been made.
  static std::shared_ptr<Ballast>& of(Session& session, const std::string& target_label);

  // Writes on until a part has left the cache, or the run's budget or the space ends.
  OutgrownCache outgrow();
  // Nothing where the cache was not outgrown, or that share of the budget would not last.
  std::optional<Drain> displace(double share_of_budget, const Setup& test, bool after_writes);
  // Whether other files have been used since then.
  bool is_disturbed = true;
  // For a cache that kept some files all the same. False if there is no time or room.
  bool enlarge();
  void release();

 private:
  struct File {
    size_t host = 0;
    pb::DiskFile place;
    uint64_t bytes = 0;
  };

  struct Reading {
    // Near its end.
    double quiet_bytes_per_s = 0;
    // Before many workers had finished.
    double bytes = 0;
    double seconds = 0;

    double mean_bytes_per_s() const { return seconds > 0 ? bytes / seconds : quiet_bytes_per_s; }
    double delay_s() const { return delay_at(quiet_bytes_per_s); }
    double delay_at(double bytes_per_s) const {
      return std::max(0.0, seconds - (bytes / bytes_per_s));
    }
  };

  double bytes() const;
  double seconds_left(double share_of_budget) const;
  void find_the_edge();
  // False where the time or the space is used up.
  bool grow_to(double wanted_bytes);
  pb::FileJob job_for(pb::FileJob::Access access) const;
  // Of all of it. Nothing if a host was lost.
  std::optional<Reading> read(const std::string& purpose);
  std::optional<Reading> read_until_cold();
  TrialData data() const;
  void say_why_it_ended();

  Session& session_;
  Settings asked_;
  Setup setup_;
  TargetSurvey survey_;
  Scratch scratch_;
  double most_bytes_;
  std::vector<File> files_;
  std::optional<OutgrownCache> found_;
  double writing_s_ = 0;
  double last_reading_s_ = 0;
  uint32_t depth_ = 1;
  bool has_said_why_ = false;
};

}  // namespace lockstep
