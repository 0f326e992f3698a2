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

void choose_engine(pb::DiskJob& job, const Request& request, const Pass& pass) {
  job.set_engine(std::string(pass.engine));
  if (request.uses_mmap()) job.set_engine("mmap");
  if (request.uses_aio()) job.set_engine("posixaio");
  if (request.has("D")) job.set_msync(pb::DiskJob::ASYNC_MSYNC);
  if (request.has("G")) job.set_msync(pb::DiskJob::SYNC_MSYNC);
  // As in IOzone, fopen knows nothing of the open flags.
  if (pass.engine == "stdio") return;
  job.set_direct(request.has("I"));
  if (request.has("+D")) job.set_sync_open(pb::DiskJob::DATA_SYNC);
  // Linux has no O_RSYNC apart from O_SYNC.
  if (request.has("o") || request.has("+r")) job.set_sync_open(pb::DiskJob::FULL_SYNC);
}

pb::DiskJob::Lock lock_of(const Request& request, const Pass& pass) {
  if (request.has("+l")) return pb::DiskJob::RECORD_LOCK;
  const bool locks = pass.test <= 1 || (request.throughput() && (pass.test == 2 || pass.test == 8));
  return request.has("W") && locks ? pb::DiskJob::FILE_LOCK : pb::DiskJob::NO_LOCK;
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

pb::DiskJob job_of(const Request& request, const Pass& pass, const Cell& cell) {
  const uint64_t records = cell.file_kib / cell.record_kib;
  const bool writes = pass.access != pb::DiskJob::READ;
  pb::DiskJob job = request.job;
  job.set_access(writes ? pb::DiskJob::WRITE : pb::DiskJob::READ);
  job.set_pattern(pass.test == 8 && request.has("+B") ? pb::DiskJob::SEQUENTIAL : pass.pattern);
  job.set_size(records * cell.record_kib * kKiB);
  job.set_block(cell.record_kib * kKiB *
                (pass.engine == "vector" ? std::min(records, kRecordsInVector) : 1));
  choose_engine(job, request, pass);
  job.set_fresh(pass.name == (request.throughput() ? "pwrite" : "write") && !request.has("+N"));
  job.set_flush(request.has("e") && pass.test != 7);
  job.set_close_on_clock(request.has("c"));
  job.set_complete(writes);
  job.set_verify(request.has("+d") || request.has("V"));
  job.set_lock(lock_of(request, pass));
  job.set_purge_cpu_cache(request.has("p"));
  if (request.has("K")) job.set_disturb_every(100);
  if (request.has("Q")) {
    job.set_trace_operations(std::min(records, kTracedOperations / cell.workers));
  }
  if (request.has("P") && !request.cluster()) {
    for (const uint32_t cpu : cpus_from(request.first_cpu)) job.add_cpus(cpu);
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
    if (pass->pattern != pb::DiskJob::SAME_BLOCK) return !makes_file(*pass);
  }
  return false;
}

bool changes_files(const Request& request) {
  return std::ranges::any_of(selected_passes(request),
                             [](const Pass* pass) { return pass->access != pb::DiskJob::READ; });
}

}  // namespace lockstep::iozone
