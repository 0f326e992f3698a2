#pragma once

#include <span>
#include <string>

#include "proto/result.pb.h"
#include "proto/witness.pb.h"

namespace lockstep {

// Bounds on a share. With no evidence they are 0 and 1.
struct ShareBounds {
  double low = 0;
  double high = 1;

  // What both kinds of evidence allow.
  ShareBounds narrowed_by(ShareBounds other) const;
};

ShareBounds cached_share_of(const pb::Measurement& figure);
void set_cached_share(pb::Measurement& figure, ShareBounds bounds);
// True too for a figure that is of no files, and for one from a release that kept no bounds.
bool is_proven(const pb::Measurement& figure);
// The user chose to measure a cache, and no nearer one got in the way.
bool asks_for_a_cache(const pb::Measurement& figure);
// "from the disks", "60 to 80% from the server's cache" or "not known".
std::string cached_share_in_words(const pb::Measurement& figure);

// What a sample of places shows of how much of some files a cache holds.
struct Residency {
  ShareBounds held;
  // The share of the places that answered as a cache does.
  double estimate = 1;
  // No place was seen to need a disk.
  bool is_whole = false;
  double places = 0;
  // The medians.
  double first_ns = 0;
  double again_ns = 0;
};

// Each host's first reads are held against its own second ones. docs/sources.md has the method.
Residency residency_in(std::span<const pb::PlaceTimes> hosts);

}  // namespace lockstep
