// Between FileJob and DiskJob. Their enums have the same numbers.
#include <algorithm>
#include <set>
#include <vector>

#include "common/file_job.h"

namespace lockstep {
namespace {

std::vector<const google::protobuf::FieldDescriptor*> fields_set_in(
    const google::protobuf::Message& message) {
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  message.GetReflection()->ListFields(message, &fields);
  return fields;
}

}  // namespace

pb::FileJob from_disk_job(const pb::DiskJob& old) {
  pb::FileJob job;
  *job.mutable_files()->mutable_list() = old.files();
  *job.mutable_placement()->mutable_cpus() = old.cpus();
  *job.mutable_placement()->mutable_numa_nodes() = old.numa_nodes();
  job.mutable_files()->set_size(old.size());
  job.mutable_files()->set_fresh(old.fresh());
  job.mutable_files()->set_evict(old.evict());
  job.mutable_files()->set_preload(old.preload());
  job.mutable_files()->set_drop_caches(old.drop_caches());
  job.mutable_files()->set_complete(old.complete());
  job.mutable_files()->set_lock(static_cast<pb::FileJob::Lock>(old.lock()));
  job.mutable_source()->set_access(static_cast<pb::FileJob::Access>(old.access()));
  job.mutable_source()->set_pattern(static_cast<pb::FileJob::Pattern>(old.pattern()));
  job.mutable_source()->set_block(old.block());
  job.mutable_source()->set_seed(old.seed());
  job.mutable_source()->set_stride(old.stride());
  job.mutable_source()->set_read_percent(old.read_percent());
  job.mutable_data()->set_verify(old.verify());
  job.mutable_data()->set_compressible_percent(old.compressible_percent());
  job.mutable_data()->set_duplicate_percent(old.duplicate_percent());
  job.mutable_data()->set_duplicate_everywhere_percent(old.duplicate_everywhere_percent());
  job.mutable_data()->set_duplicate_in_file_percent(old.duplicate_in_file_percent());
  job.mutable_engine()->set_name(old.engine());
  job.mutable_engine()->set_depth(old.depth());
  job.mutable_engine()->set_direct(old.direct());
  job.mutable_durability()->set_flush(old.flush());
  job.mutable_durability()->set_sync_open(static_cast<pb::FileJob::SyncOpen>(old.sync_open()));
  job.mutable_durability()->set_flush_every(old.flush_every());
  job.mutable_durability()->set_msync(static_cast<pb::FileJob::Msync>(old.msync()));
  job.mutable_durability()->set_close_on_clock(old.close_on_clock());
  job.mutable_pace()->set_ops_per_s(old.ops_per_s());
  job.mutable_asides()->set_purge_cpu_cache(old.purge_cpu_cache());
  job.mutable_asides()->set_busy_ns(old.think_ns());
  job.mutable_asides()->set_disturb_every(old.disturb_every());
  job.mutable_asides()->set_trace_operations(old.trace_operations());
  return job;
}

pb::DiskJob to_disk_job(const pb::FileJob& job) {
  pb::DiskJob old;
  *old.mutable_files() = job.files().list();
  *old.mutable_cpus() = job.placement().cpus();
  *old.mutable_numa_nodes() = job.placement().numa_nodes();
  old.set_size(job.files().size());
  old.set_fresh(job.files().fresh());
  old.set_evict(job.files().evict());
  old.set_preload(job.files().preload());
  old.set_drop_caches(job.files().drop_caches());
  old.set_complete(job.files().complete());
  old.set_lock(static_cast<pb::DiskJob::Lock>(job.files().lock()));
  old.set_access(static_cast<pb::DiskJob::Access>(job.source().access()));
  old.set_pattern(static_cast<pb::DiskJob::Pattern>(job.source().pattern()));
  old.set_block(job.source().block());
  old.set_seed(job.source().seed());
  old.set_stride(job.source().stride());
  old.set_read_percent(job.source().read_percent());
  old.set_verify(job.data().verify());
  old.set_compressible_percent(job.data().compressible_percent());
  old.set_duplicate_percent(job.data().duplicate_percent());
  old.set_duplicate_everywhere_percent(job.data().duplicate_everywhere_percent());
  old.set_duplicate_in_file_percent(job.data().duplicate_in_file_percent());
  old.set_engine(job.engine().name());
  old.set_depth(job.engine().depth());
  old.set_direct(job.engine().direct());
  old.set_flush(job.durability().flush());
  old.set_sync_open(static_cast<pb::DiskJob::SyncOpen>(job.durability().sync_open()));
  old.set_flush_every(job.durability().flush_every());
  old.set_msync(static_cast<pb::DiskJob::Msync>(job.durability().msync()));
  old.set_close_on_clock(job.durability().close_on_clock());
  old.set_ops_per_s(job.pace().ops_per_s());
  old.set_purge_cpu_cache(job.asides().purge_cpu_cache());
  old.set_think_ns(job.asides().busy_ns());
  old.set_disturb_every(job.asides().disturb_every());
  old.set_trace_operations(job.asides().trace_operations());
  return old;
}

// Whatever does not come back from the round trip, so a new field cannot be lost by oversight.
std::optional<std::string> beyond_disk_job(const pb::FileJob& job) {
  static const std::set<std::string> kEngines = {"psync",    "sync",  "vector", "stdio", "mmap",
                                                 "posixaio", "uring", "null",   "libnfs"};
  if (!kEngines.contains(job.engine().name())) return "the engine " + job.engine().name();
  const pb::FileJob back = from_disk_job(to_disk_job(job));
  for (const auto* part : fields_set_in(job)) {
    if (part->message_type() == nullptr || part->is_repeated()) return std::string(part->name());
    const auto kept = fields_set_in(back.GetReflection()->GetMessage(back, part));
    for (const auto* field : fields_set_in(job.GetReflection()->GetMessage(job, part))) {
      if (std::ranges::count(kept, field) > 0) continue;
      return std::string(part->name()) + "." + std::string(field->name());
    }
  }
  return std::nullopt;
}

}  // namespace lockstep
