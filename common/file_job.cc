#include "common/file_job.h"

#include <algorithm>

#include "common/engines.h"
#include "common/units.h"

namespace lockstep {

uint32_t files_per_worker(const pb::FileJob& job) { return std::max(job.files().per_worker(), 1U); }

uint64_t worker_count(const pb::FileJob& job) {
  return job.files().list_size() / files_per_worker(job);
}

bool changes_files(const pb::FileJob& job) {
  return job.source().access() == pb::FileJob::WRITE || job.source().access() == pb::FileJob::MIXED;
}

bool is_drawn(const pb::FileJob::Source& source) {
  return !source.sizes().empty() || source.has_skew() || source.sequential_percent() > 0 ||
         source.alignment() > 0;
}

bool is_limited(const pb::FileJob::Source& source) {
  return source.most_bytes() > 0 || source.most_ops() > 0;
}

bool writes_everything(const pb::FileJob::Source& source) {
  return source.access() == pb::FileJob::WRITE && source.pattern() != pb::FileJob::SAME_BLOCK &&
         !is_limited(source) && (!is_drawn(source) || source.pattern() == pb::FileJob::SEQUENTIAL);
}

double mean_block(const pb::FileJob::Source& source) {
  double bytes = 0;
  double weights = 0;
  for (const pb::WeightedSize& size : source.sizes()) {
    bytes += static_cast<double>(size.bytes()) * size.weight();
    weights += size.weight();
  }
  return weights > 0 ? bytes / weights : static_cast<double>(source.block());
}

uint64_t file_extent(const pb::FileJob& job) {
  const uint64_t size = job.files().size();
  const uint64_t block = job.source().block();
  if (job.files().step() == 0) return size;
  return size + ((size - 1) / block * (job.files().step() - block));
}

uint64_t slot_bytes(const pb::FileJob& job) {
  constexpr uint64_t kPage = 4 * kKiB;
  return (job.source().block() + kPage - 1) / kPage * kPage;
}

double worker_memory_bytes(const pb::FileJob& job) {
  // Its stack, histograms and progress logs.
  constexpr double kWorkerBytes = 128 * kKiB;
  const EngineAbilities& engine = engine_abilities(job.engine().name());
  const double depth = job.engine().depth();
  const double buffers = static_cast<double>(slot_bytes(job)) * depth;
  // The kernel lists each page that a queue holds, in 16 bytes, and again for the device.
  const double page_lists = engine.queues ? buffers / 128 : 0;
  return kWorkerBytes + buffers + page_lists + static_cast<double>(engine.worker_bytes) +
         (static_cast<double>(engine.slot_bytes) * depth);
}

pb::FileJob plain_job(pb::FileJob::Access access, const pb::FileJob::Data& data) {
  pb::FileJob job;
  job.mutable_source()->set_access(access);
  job.mutable_source()->set_block(kMiB);
  job.mutable_files()->set_size(kMiB);
  job.mutable_engine()->set_name("psync");
  job.mutable_engine()->set_depth(1);
  *job.mutable_data() = data;
  job.mutable_data()->set_verify(false);
  return job;
}

}  // namespace lockstep
