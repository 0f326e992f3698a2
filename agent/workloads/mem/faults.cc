#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "agent/workloads/mem/mem_kernels.h"
#include "common/random.h"
#include "common/text.h"

namespace lockstep {
namespace {

// A file with no name, so that nothing is left however the run ends. Word i holds mix_bits(i).
Descriptor make_nameless_file(const KernelSetup& setup, size_t bytes) {
  const std::string& path = setup.job.directory();
  const Descriptor directory = setup.context.permissions().open(path, O_RDONLY | O_DIRECTORY);
  Descriptor file(::openat(directory.get(), ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600));
  if (!file) {
    // NFS has no O_TMPFILE.
    const std::string name = "lockstep-faults-" + random_hex(16);
    file = Descriptor(checked(
        ::openat(directory.get(), name.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0600),
        "create a file in", path));
    checked(::unlinkat(directory.get(), name.c_str(), 0), "unlink a file in", path);
  }
  std::vector<uint64_t> piece(32768);
  for (uint64_t word = 0; word * sizeof(uint64_t) < bytes;) {
    for (uint64_t& slot : piece) slot = mix_bits(word++);
    write_all(file.get(), {reinterpret_cast<char*>(piece.data()), piece.size() * sizeof(uint64_t)},
              path);
    setup.worker.show_life();
  }
  // Dirty pages can't be evicted.
  checked(::fsync(file.get()), "flush a file in", path);
  return file;
}

// Touches pages that are not mapped: fresh memory for minor faults, an evicted file for major ones.
// An operation is a fault that the kernel counted, since one fault may map several pages.
class FaultKernel final : public Kernel {
 public:
  FaultKernel(const KernelSetup& setup, bool major)
      : setup_(setup), major_(major), pages_(setup.job.size() / page_bytes_) {
    if (pages_ == 0) throw bad_input("faults need a whole page; raise --size");
    if (major) file_ = make_nameless_file(setup, bytes());
    void* start = major ? ::mmap(nullptr, bytes(), PROT_READ, MAP_SHARED, file_.get(), 0)
                        : ::mmap(nullptr, bytes(), PROT_READ | PROT_WRITE,
                                 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) throw os_error("map", "pages to fault on");
    words_ = {static_cast<uint64_t*>(start), Unmap{bytes()}};
    // Neither readahead nor a huge page may serve the next touch.
    ::madvise(start, bytes(), major ? MADV_RANDOM : MADV_NOHUGEPAGE);
    evict();
    if (major && run(1).ops == 0) {
      throw bad_input("files in " + printable(setup.job.directory()) +
                      " stay in memory and take no major faults; give --dir a directory on a disk");
    }
  }

  TimedBatch run(uint64_t rounds) override {
    if (next_page_ == pages_) evict();
    const uint64_t count = std::min(rounds, pages_ - next_page_);
    const uint64_t before = faults_so_far();
    bool right = true;
    const Nanos elapsed = time_of([&] {
      for (uint64_t i = 0; i < count; ++i) right = touch(next_page_++) && right;
    });
    const uint64_t faults = faults_so_far() - before;
    require_right_answer(right, setup_.job);
    touches_ += count;
    faults_ += faults;
    return {elapsed, faults, 0};
  }

  void conclude() override {
    if (faults_ == 0) throw failure("this kernel counts no page faults; run on another");
    (*setup_.outcome.detail.mutable_evidence())["faults_per_touch"] =
        static_cast<double>(faults_) / static_cast<double>(touches_);
  }

 private:
  struct Unmap {
    size_t bytes;
    void operator()(uint64_t* start) const { ::munmap(start, bytes); }
  };

  size_t bytes() const { return pages_ * page_bytes_; }

  bool touch(uint64_t turn) {
    // A prime stride visits every page once, in an order that a device won't read ahead for.
    const uint64_t page = major_ ? turn * 2147483647 % pages_ : turn;
    const uint64_t word = page * (page_bytes_ / sizeof(uint64_t));
    volatile uint64_t* at = words_.get() + word;
    if (major_) return *at == mix_bits(word);
    // The write comes first, since a read would only map the shared page of zeros.
    at[1] = 1;
    const uint64_t fresh = at[0];
    at[0] = 1;
    return fresh == 0;
  }

  void evict() {
    checked(::madvise(words_.get(), bytes(), MADV_DONTNEED), "unmap", "pages to fault on");
    if (major_) ::posix_fadvise(file_.get(), 0, 0, POSIX_FADV_DONTNEED);
    next_page_ = 0;
  }

  uint64_t faults_so_far() const {
    rusage usage{};
    ::getrusage(RUSAGE_THREAD, &usage);
    return major_ ? usage.ru_majflt : usage.ru_minflt;
  }

  KernelSetup setup_;
  bool major_;
  size_t page_bytes_ = ::sysconf(_SC_PAGESIZE);
  uint64_t pages_;
  Descriptor file_;
  std::unique_ptr<uint64_t, Unmap> words_{nullptr, Unmap{0}};
  uint64_t next_page_ = 0;
  uint64_t touches_ = 0;
  uint64_t faults_ = 0;
};

}  // namespace

std::unique_ptr<Task> make_fault_task(const KernelSetup& setup) {
  const bool major = setup.job.variant() == "major";
  if (!major && setup.job.variant() != "minor") throw unknown_variant(setup.job);
  return in_batches(std::make_unique<FaultKernel>(setup, major), setup, major ? 1 : 1e-3);
}

}  // namespace lockstep
