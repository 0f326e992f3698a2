#include "agent/workloads/disk/worker_files.h"

#include <fcntl.h>

#include <algorithm>
#include <utility>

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
                      .content = {spec.id(), data},
                      .path = path_of(spec)});
  }
}

void WorkerFiles::open(bool fresh) {
  if (takes_turns()) {
    begin_turns(fresh);
  } else {
    for (HeldFile& file : files_) open_one(file, fresh);
  }
}

// The first time, each file is opened and closed, so that what is wrong shows before the clock
// starts.
void WorkerFiles::begin_turns(bool fresh) {
  close();
  if (open_.capacity() == 0) {
    open_.reserve(job_.files().most_open());
    if (engine_abilities(job_.engine().name()).queues_across_files) {
      lasting_queue_ =
          files_[0].volume.open({job_, files_[0].spec, changes_files(job_), false, buffers_, {}});
      lasting_queue_->close();
    }
    for (size_t place = 0; place < files_.size(); ++place) {
      HeldFile& file = use(place);
      if (const OpenFile* opened = file.engine->open_file()) {
        file.reopening = Reopening::of(opened->descriptor);
      }
      close();
    }
  }
  for (HeldFile& file : files_) file.to_empty = fresh;
}

HeldFile& WorkerFiles::use(size_t place) {
  HeldFile& file = files_[place];
  if (file.engine) return file;
  const auto& sizes = job_.files().sizes();
  const auto share_done = [&](size_t other) {
    const uint64_t size = sizes.empty() ? 1 : sizes[static_cast<int>(other)];
    return static_cast<double>(files_[other].moved) / static_cast<double>(size);
  };
  if (is_full()) end_turn(std::ranges::max_element(open_, {}, share_done) - open_.begin());
  open_one(file, std::exchange(file.to_empty, false));
  open_.push_back(place);
  const auto when = job_.files().invalidate();
  if (when == pb::FileJob::Files::EACH_PASS ||
      (when == pb::FileJob::Files::ONCE && !file.reopening)) {
    invalidate_one(file);
  }
  return file;
}

void WorkerFiles::end_turn(size_t place_in_open) {
  HeldFile& file = files_[open_[place_in_open]];
  open_[place_in_open] = open_.back();
  open_.pop_back();
  if (std::exchange(file.was_written, false) && job_.durability().flush_on_close()) {
    file.engine->flush();
  }
  file.engine->close();
  file.engine.reset();
  file.moved = 0;
  file.dirty = false;
}

void WorkerFiles::open_one(HeldFile& file, bool fresh) {
  const EngineAbilities& abilities = engine_abilities(job_.engine().name());
  const bool joins_queue =
      abilities.queues_across_files && (takes_turns() || &file != files_.data());
  const bool writable = changes_files(job_);
  const auto refill = [&file](Operation& write) {
    file.content.fill({write.buffer, write.length}, write.offset, write.generation);
  };
  const pb::FileJob& job = joins_queue ? queueless_job_ : job_;
  if (Descriptor again =
          file.reopening && !fresh ? file.reopening->open(file.path) : Descriptor()) {
    file.engine =
        make_file_engine({std::move(again), file.path, job, file.offset, writable, buffers_});
  } else if (abilities.moves_data) {
    file.engine = file.volume.open({job, file.spec, writable, fresh && writable, buffers_, refill});
  } else {
    file.engine = make_null_engine();
  }
  if (const auto advice = job_.files().advice(); advice != pb::FileJob::Files::USUAL_ADVICE) {
    advise(file, advice == pb::FileJob::Files::RANDOM_ORDER       ? POSIX_FADV_RANDOM
                 : advice == pb::FileJob::Files::SEQUENTIAL_ORDER ? POSIX_FADV_SEQUENTIAL
                                                                  : POSIX_FADV_NORMAL);
  }
  file.mover =
      lasting_queue_ ? lasting_queue_.get() : (joins_queue ? files_[0] : file).engine.get();
  file.elsewhere = joins_queue ? file.engine->open_file() : nullptr;
  if (job_.source().access() != pb::FileJob::COPY || !abilities.moves_data) return;
  pb::DiskFile copy = file.spec;
  copy.set_name(file.spec.copy_to());
  const auto copy_again = [&file](Operation& write) {
    file.content.fill({write.buffer, write.length}, write.offset, file.spec.generation());
  };
  file.copy = file.volume.open({job_, copy, true, fresh, buffers_, copy_again});
}

void WorkerFiles::close() {
  while (!open_.empty()) end_turn(open_.size() - 1);
  if (takes_turns()) return;
  for (const HeldFile& file : files_) {
    if (file.copy) file.copy->close();
    file.engine->close();
  }
}

void WorkerFiles::invalidate() {
  // Those that take turns are dealt with as they are opened.
  if (takes_turns()) return;
  for (const HeldFile& file : files_) invalidate_one(file);
}

void WorkerFiles::invalidate_one(const HeldFile& file) const {
  // Mapped pages stay unless their engine lets them go.
  const bool unmaps = engine_abilities(job_.engine().name()).maps && !changes_files(job_);
  if (unmaps) file.engine->evict();
  advise(file, POSIX_FADV_DONTNEED);
}

void WorkerFiles::lock(LockMode mode) {
  for (const HeldFile& file : files_) file.engine->lock(mode, 0, 0);
}

}  // namespace lockstep
