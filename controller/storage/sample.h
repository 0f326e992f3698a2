#pragma once

#include "controller/analysis/cached_share.h"
#include "controller/session/session.h"

namespace lockstep {

// The data that a trial works on, as its hosts can sample it.
struct TrialData {
  struct Part {
    pb::SamplePlaces query;
    double bytes = 0;
  };
  // It reads that data past the clients' caches, or writes it.
  bool reads = false;
  bool writes = false;
  std::map<size_t, Part> hosts;
  // Where the target holds objects: their mean size. Its server may fetch MiBs for one small read,
  // so such data is sampled sparingly.
  std::optional<double> object_bytes;

  void add_extent(size_t host, const pb::DiskFile& file, uint64_t size);
  double bytes() const;
};

// Reads about that many places in all, which leaves them in the cache. So a small set gets fewer.
Residency sample_residency(Session& session, const TrialData& data, uint32_t usual_places);
// The most of the data that a sample of so many places has itself brought into the cache.
double share_touched_by(const Residency& sample, const TrialData& data);

}  // namespace lockstep
