#include "agent/workloads/xor/xor_workload.h"

#include <fmt/format.h>
#include <sched.h>

#include "agent/core/buffer.h"
#include "agent/workloads/xor/xor_source.h"
#include "agent/workloads/xor/xor_words.h"
#include "common/units.h"
#include "proto/xor.pb.h"

namespace lockstep {
namespace {

struct XorTactic {
  const char* name;
  uint64_t chunk_bytes;
  uint64_t threads;
};

XorTactic tactic_for(XorSource::Method method) {
  cpu_set_t allowed;
  const uint64_t cpus =
      ::sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
  switch (method) {
    case XorSource::Method::kMapped:
      // Past this many threads, they wait for memory and for each other's unmapping.
      return {"mmap", 32 * kMiB, std::min<uint64_t>(cpus, 16)};
    case XorSource::Method::kDirect:
      // Enough requests in flight to keep a device busy while some workers compute.
      return {"direct reads", 4 * kMiB, 8};
    default:
      // One sequential reader gets the kernel's full readahead.
      return {"buffered reads", 256 * kKiB, 1};
  }
}

// What the workers share. They take chunks in turn, since XOR needs no order.
struct XorProgress {
  std::atomic<uint64_t> next_offset = 0;
  std::atomic<uint32_t> checksum = 0;
};

class XorTask final : public Task {
 public:
  XorTask(const XorSource& source, uint64_t chunk_bytes, XorProgress& shared, Worker& worker)
      : source_(source),
        chunk_bytes_(chunk_bytes),
        shared_(shared),
        worker_(worker),
        meter_(worker.add_meter()),
        buffer_(source.method() == XorSource::Method::kMapped ? 1 : chunk_bytes) {}

  void run() override {
    Instant now = monotonic_now();
    for (uint64_t offset = worker_.index() * chunk_bytes_; offset < source_.size();
         offset = shared_.next_offset.fetch_add(chunk_bytes_)) {
      // Stopping early would give a wrong answer, so only the end of the run does.
      worker_.show_life();
      const size_t length = std::min(chunk_bytes_, source_.size() - offset);
      shared_.checksum ^= source_.fold(offset, length, buffer_.bytes());
      const Instant began = std::exchange(now, monotonic_now());
      meter_.record(now, now - began, length);
    }
  }

 private:
  const XorSource& source_;
  const uint64_t chunk_bytes_;
  XorProgress& shared_;
  Worker& worker_;
  Meter& meter_;
  Buffer buffer_;
};

class XorWorkload final : public Workload {
 public:
  XorWorkload(const pb::XorJob& job, RunContext& context)
      : source_(job.path(), context.permissions()),
        tactic_(tactic_for(source_.method())),
        instruction_set_(xor_instruction_set()) {
    const uint64_t chunks = (source_.size() + tactic_.chunk_bytes - 1) / tactic_.chunk_bytes;
    tactic_.threads = std::clamp<uint64_t>(chunks, 1, tactic_.threads);
    shared_.next_offset = tactic_.threads * tactic_.chunk_bytes;
  }

  size_t worker_count() const override { return tactic_.threads; }

  std::unique_ptr<Task> prepare(Worker& worker) override {
    return std::make_unique<XorTask>(source_, tactic_.chunk_bytes, shared_, worker);
  }

  void finish(pb::Record& record) override {
    auto& method = *record.mutable_method();
    method["read_by"] = tactic_.name;
    method["threads"] = fmt::to_string(tactic_.threads);
    method["vectors"] = instruction_set_;
    method["cached"] = format_share(source_.cached_share());
    pb::XorDetail detail;
    detail.set_checksum(shared_.checksum);
    detail.set_size(source_.size());
    *record.mutable_detail() = pack(detail);
  }

 private:
  const XorSource source_;
  XorTactic tactic_;
  const std::string instruction_set_;
  XorProgress shared_;
};

}  // namespace

Handlers xor_handlers() { return {job_handler<pb::XorJob, XorWorkload>()}; }

}  // namespace lockstep
