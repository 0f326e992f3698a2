#include "controller/storage/observed_disks.h"

#include "controller/analysis/findings.h"
#include "controller/analysis/sources.h"

namespace lockstep {

bool counts_the_targets_disks(const pb::Measurement& measurement) {
  const auto disks = measurement.method().find("observed_disks");
  return disks != measurement.method().end() && disks->second == "the target's";
}

ShareBounds bound_by_observer(pb::Measurement& figure, const FileWork& work,
                              const Neighbours& neighbours, bool of_writes) {
  // A server's file system may hold back some of what is stable in its journal.
  constexpr double kLeastUnwrittenShareToSay = 0.5;
  const auto moved =
      counter_of(figure, of_writes ? "observed_disk_written_bytes" : "observed_disk_read_bytes");
  if (!moved) return {};
  const double needed = work.unique_share *
                        (of_writes ? work.written_bytes
                                   : std::max(work.read_bytes, work.scattered_reads * kPageBytes));
  ShareBounds bounds = bounds_of_counter(*moved, needed, neighbours);
  if (const auto copies = figure.method().find("observed_copies");
      of_writes && copies != figure.method().end())
    bounds.high =
        bounds_of_counter(*moved / std::max(1.0, std::strtod(copies->second.c_str(), nullptr)),
                          needed, neighbours)
            .high;
  // Any other disk of the machine may have moved those bytes.
  if (!counts_the_targets_disks(figure)) bounds.high = 1;
  if (work.server_warm || has_finding(figure, "server-cached")) return bounds;
  if (of_writes && bounds.low > kLeastUnwrittenShareToSay) {
    add_finding(figure, "disks-took-little",
                {{"counted_bytes", work.written_bytes}, {"moved_bytes", *moved}});
  } else if (!of_writes && bounds.low > kMostCachedShare) {
    add_finding(figure, "disks-read-little", {{"moved_bytes", *moved}, {"needed_bytes", needed}},
                {}, counts_the_targets_disks(figure) ? Remedy("read-once") : Remedy("observe-dir"));
  }
  return bounds;
}

}  // namespace lockstep
