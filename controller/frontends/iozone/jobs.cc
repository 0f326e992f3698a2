#include "controller/frontends/iozone/jobs.h"

#include <sched.h>

#include <algorithm>

#include "common/error.h"
#include "common/units.h"

namespace lockstep::iozone {
namespace {

constexpr uint64_t kRecordsInVector = 16;
// The most that one agent reports, all workers together.
constexpr uint64_t kTracedOperations = 1 << 18;

void choose_engine(pb::FileJob& job, const Request& request, const Pass& pass) {
  job.mutable_engine()->set_name(std::string(pass.engine));
  if (request.uses_mmap()) job.mutable_engine()->set_name("mmap");
  if (request.uses_aio()) job.mutable_engine()->set_name("posixaio");
  if (request.has("D")) job.mutable_durability()->set_msync(pb::FileJob::ASYNC_MSYNC);
  if (request.has("G")) job.mutable_durability()->set_msync(pb::FileJob::SYNC_MSYNC);
  // As in IOzone, fopen knows nothing of the open flags.
  if (pass.engine == "stdio") return;
  job.mutable_engine()->set_direct(request.has("I"));
  if (request.has("+D")) job.mutable_durability()->set_sync_open(pb::FileJob::DATA_SYNC);
  // Linux has no O_RSYNC apart from O_SYNC.
  if (request.has("o") || request.has("+r"))
    job.mutable_durability()->set_sync_open(pb::FileJob::FULL_SYNC);
}

pb::FileJob::Lock lock_of(const Request& request, const Pass& pass) {
  if (request.has("+l")) return pb::FileJob::RECORD_LOCK;
  const bool locks = pass.test <= 1 || (request.throughput() && (pass.test == 2 || pass.test == 8));
  return request.has("W") && locks ? pb::FileJob::FILE_LOCK : pb::FileJob::NO_LOCK;
}

// The CPUs that this process may use, beginning with the given one of them.
std::vector<uint32_t> cpus_from(uint64_t first) {
  cpu_set_t usable;
  checked(::sched_getaffinity(0, sizeof usable, &usable), "list the CPUs");
  std::vector<uint32_t> cpus;
  for (uint32_t cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &usable)) cpus.push_back(cpu);
  }
  std::ranges::rotate(cpus, cpus.begin() + static_cast<ptrdiff_t>(first % cpus.size()));
  return cpus;
}

}  // namespace

pb::FileJob job_of(const Request& request, const Pass& pass, const Cell& cell) {
  const uint64_t records = cell.file_kib / cell.record_kib;
  const bool writes = pass.access != pb::FileJob::READ;
  pb::FileJob job = request.job;
  job.mutable_source()->set_access(writes ? pb::FileJob::WRITE : pb::FileJob::READ);
  job.mutable_source()->set_pattern(pass.test == 8 && request.has("+B") ? pb::FileJob::SEQUENTIAL
                                                                        : pass.pattern);
  job.mutable_files()->set_size(records * cell.record_kib * kKiB);
  job.mutable_source()->set_block(
      cell.record_kib * kKiB * (pass.engine == "vector" ? std::min(records, kRecordsInVector) : 1));
  choose_engine(job, request, pass);
  job.mutable_files()->set_fresh(pass.name == (request.throughput() ? "pwrite" : "write") &&
                                 !request.has("+N"));
  job.mutable_durability()->set_flush(request.has("e") && pass.test != 7);
  job.mutable_durability()->set_close_on_clock(request.has("c"));
  job.mutable_files()->set_complete(writes);
  job.mutable_data()->set_verify(request.has("+d") || request.has("V"));
  job.mutable_files()->set_lock(lock_of(request, pass));
  job.mutable_asides()->set_purge_cpu_cache(request.has("p"));
  if (request.has("K")) job.mutable_asides()->set_disturb_every(100);
  if (request.has("Q")) {
    job.mutable_asides()->set_trace_operations(std::min(records, kTracedOperations / cell.workers));
  }
  if (request.has("P") && !request.cluster()) {
    for (const uint32_t cpu : cpus_from(request.first_cpu)) job.mutable_placement()->add_cpus(cpu);
  }
  return job;
}

bool reads_in_mix(const Request& request, uint64_t worker, uint64_t workers) {
  if (request.has("+K")) return worker < request.readers;
  if (request.has("+p")) return worker < request.reader_percent * workers / 100;
  return worker % 2 == 0;
}

bool stonewalls(const Request& request, const Pass& pass) {
  return request.throughput() && !request.has("x") && pass.engine != "stdio";
}

bool makes_file(const Pass& pass) {
  return pass.test == 0 || pass.test == 6 || pass.test == 9 || pass.test == 11;
}

bool needs_kept_file(const Request& request) {
  for (const Pass* pass : selected_passes(request)) {
    if (pass->pattern != pb::FileJob::SAME_BLOCK) return !makes_file(*pass);
  }
  return false;
}

bool changes_files(const Request& request) {
  return std::ranges::any_of(selected_passes(request),
                             [](const Pass* pass) { return pass->access != pb::FileJob::READ; });
}

}  // namespace lockstep::iozone
