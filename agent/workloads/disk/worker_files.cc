#include "agent/workloads/disk/worker_files.h"

#include <fcntl.h>
#include "agent/engines/file_engine.h"
#include "agent/engines/null.h"
#include "common/engines.h"
#include "common/file_job.h"

namespace lockstep {

namespace {

// The kernel is free to ignore advice, and the evidence then shows it.
void advise(const HeldFile& file, int advice) {
  if (const OpenFile* open = file.engine->open_file())
    ::posix_fadvise(open->descriptor.get(), 0, 0, advice);
}

}  // namespace

WorkerFiles::WorkerFiles(const pb::FileJob& job, std::span<const pb::DiskFile> specs,
                         const VolumeOf& volume_of, std::span<std::byte> buffers)
    : job_(job), queueless_job_(job), buffers_(buffers) {
  queueless_job_.mutable_engine()->set_name("psync");
  const pb::FileJob::Data& data = job.data();
  for (const pb::DiskFile& spec : specs) {
    files_.push_back({.spec = spec,
                      .volume = volume_of(spec),
                      .offset = spec.offset(),
                      .content = {spec.id(),
                                  data.compressible_percent(),
                                  {data.duplicate_percent(), data.duplicate_everywhere_percent(),
                                   data.duplicate_in_file_percent()}},
                      .path = path_of(spec)});
    files_.back().content.use_pattern(data.pattern());
  }
}

void WorkerFiles::open(bool fresh) {
  for (HeldFile& file : files_) open_one(file, fresh);
}

void WorkerFiles::open_one(HeldFile& file, bool fresh) {
  const EngineAbilities& abilities = engine_abilities(job_.engine().name());
  const bool joins_queue = abilities.queues_across_files && &file != files_.data();
  const bool writable = changes_files(job_);
  const auto refill = [&file](Operation& write) {
    file.content.fill({write.buffer, write.length}, write.offset, write.generation);
  };
  file.engine = abilities.moves_data
                    ? file.volume.open({joins_queue ? queueless_job_ : job_, file.spec, writable,
                                        fresh && writable, buffers_, refill})
                    : make_null_engine();
  if (const auto advice = job_.files().advice(); advice != pb::FileJob::Files::USUAL_ADVICE) {
    advise(file, advice == pb::FileJob::Files::RANDOM_ORDER       ? POSIX_FADV_RANDOM
                 : advice == pb::FileJob::Files::SEQUENTIAL_ORDER ? POSIX_FADV_SEQUENTIAL
                                                                  : POSIX_FADV_NORMAL);
  }
  file.mover = (joins_queue ? files_[0] : file).engine.get();
  file.elsewhere = joins_queue ? file.engine->open_file() : nullptr;
  if (job_.source().access() != pb::FileJob::COPY || !abilities.moves_data) return;
  pb::DiskFile copy = file.spec;
  copy.set_name(file.spec.copy_to());
  file.copy = file.volume.open({job_, copy, true, fresh, buffers_, refill});
}

void WorkerFiles::close() {
  for (const HeldFile& file : files_) {
    if (file.copy) file.copy->close();
    file.engine->close();
  }
}

void WorkerFiles::invalidate() {
  // Mapped pages stay unless their engine lets them go.
  const bool unmaps = engine_abilities(job_.engine().name()).maps && !changes_files(job_);
  for (const HeldFile& file : files_) {
    if (unmaps) file.engine->evict();
    advise(file, POSIX_FADV_DONTNEED);
  }
}

void WorkerFiles::lock(LockMode mode) {
  for (const HeldFile& file : files_) file.engine->lock(mode, 0, 0);
}

}  // namespace lockstep
