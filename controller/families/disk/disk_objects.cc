#include <cmath>

#include "controller/families/disk/disk_set.h"
#include "controller/storage/object_rules.h"

namespace lockstep {

void DiskSet::fit_to_objects() {
  pb::FileJob::Source& source = *job_.mutable_source();
  // An object may be smaller than a part.
  if (source.sizes().empty()) source.set_block(std::min(source.block(), job_.files().size()));
  if (!settings().meets("tests=write")) return;
  if (!source.sizes().empty())
    throw bad_input("an object's parts are of one size; give --block without a mix");
  require_sound_parts(job_.files().size(), source.block());
}

ObjectBill DiskSet::bill(const std::string& test) const {
  const auto files = static_cast<double>(setup().workers() * files_per_worker(job_));
  const auto size = static_cast<double>(job_.files().size());
  if (!disk_test(test).writes())
    return {.requests = files * std::ceil(size / mean_block(job_.source())),
            .read_bytes = files * size};
  const double parts = std::ceil(size / static_cast<double>(part_bytes()));
  return {.requests = files * (parts > 1 ? parts + 2 : 1), .written_bytes = files * size};
}

uint64_t DiskSet::part_bytes() const {
  if (settings().meets("tests=write")) return job_.source().block();
  return std::min(
      job_.files().size(),
      std::max(kUsualPartBytes, kMiB * (1 + (job_.files().size() / kMostParts / kMiB))));
}

}  // namespace lockstep
