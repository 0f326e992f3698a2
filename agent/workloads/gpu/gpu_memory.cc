#include <span>
#include <vector>

#include "agent/workloads/gpu/gpu_test.h"
#include "common/units.h"

namespace lockstep {
namespace {

constexpr const char* kTriadSource = R"(
kernel void triad(global float4* a, global const float4* b, global const float4* c, float scale) {
  size_t i = get_global_id(0);
  a[i] = b[i] + scale * c[i];
})";

// Buffers are filled and checked a piece at a time, so that the host needs no copy of them.
constexpr size_t kPieceBytes = 4 * kMiB;

template <typename Word, typename ValueAt>
void fill_buffer(const GpuQueue& on, const cl::Buffer& buffer, size_t bytes, ValueAt value_at) {
  std::vector<Word> piece;
  for (size_t offset = 0; offset < bytes; offset += kPieceBytes) {
    piece.resize(std::min(kPieceBytes, bytes - offset) / sizeof(Word));
    for (size_t i = 0; i < piece.size(); ++i) piece[i] = value_at((offset / sizeof(Word)) + i);
    on.queue.enqueueWriteBuffer(buffer, CL_TRUE, offset, piece.size() * sizeof(Word), piece.data());
  }
}

template <typename Word, typename ValueAt>
bool buffer_holds(const GpuQueue& on, const cl::Buffer& buffer, size_t bytes, ValueAt value_at) {
  std::vector<Word> piece;
  for (size_t offset = 0; offset < bytes; offset += kPieceBytes) {
    piece.resize(std::min(kPieceBytes, bytes - offset) / sizeof(Word));
    on.queue.enqueueReadBuffer(buffer, CL_TRUE, offset, piece.size() * sizeof(Word), piece.data());
    for (size_t i = 0; i < piece.size(); ++i) {
      if (piece[i] != value_at((offset / sizeof(Word)) + i)) return false;
    }
  }
  return true;
}

// Noise, since a GPU may compress its memory.
uint64_t word_at(size_t index) { return (index + 1) * 0x9e3779b97f4a7c15; }

class GpuTriad final : public GpuTest {
 public:
  GpuTriad(const GpuQueue& on, uint64_t size)
      : on_(on), array_bytes_(size / 3), kernel_(on.compile(kTriadSource, "triad")) {
    for (cl_uint place = 0; place < arrays_.size(); ++place) {
      arrays_[place] = cl::Buffer(on.context, CL_MEM_READ_WRITE, array_bytes_);
      kernel_.setArg(place, arrays_[place]);
    }
    kernel_.setArg(3, kScale);
    fill_buffer<float>(on, arrays_[1], array_bytes_, b_at);
    fill_buffer<float>(on, arrays_[2], array_bytes_, c_at);
  }

  void enqueue(cl::Event& done) override {
    on_.queue.enqueueNDRangeKernel(kernel_, cl::NullRange, array_bytes_ / sizeof(cl_float4),
                                   cl::NullRange, nullptr, &done);
  }
  Work work() const override { return {.bytes = 3 * array_bytes_}; }
  void wipe() override { on_.queue.enqueueFillBuffer(arrays_[0], -1.0F, 0, array_bytes_); }
  bool is_right(uint64_t /*commands*/) override {
    return buffer_holds<float>(on_, arrays_[0], array_bytes_,
                               [](size_t i) { return b_at(i) + (kScale * c_at(i)); });
  }

 private:
  // Whole numbers of 21 bits, so that every sum is exact.
  static constexpr float kScale = 3;
  static float b_at(size_t index) { return static_cast<float>(word_at(index) >> 43); }
  static float c_at(size_t index) { return static_cast<float>(word_at(~index) >> 43); }

  const GpuQueue& on_;
  size_t array_bytes_;
  cl::Kernel kernel_;
  std::array<cl::Buffer, 3> arrays_;
};

class GpuTransfer final : public GpuTest {
 public:
  // Drivers pin the memory of a buffer that they allocate on the host.
  GpuTransfer(const GpuQueue& on, uint64_t size, bool upload)
      : on_(on),
        upload_(upload),
        device_(on.context, CL_MEM_READ_WRITE, size),
        pinned_(on.context, CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, size),
        host_(static_cast<uint64_t*>(
                  on.queue.enqueueMapBuffer(pinned_, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, size)),
              size / sizeof(uint64_t)) {
    for (size_t i = 0; i < host_.size(); ++i) host_[i] = word_at(i);
    on.queue.enqueueWriteBuffer(device_, CL_TRUE, 0, size, host_.data());
  }
  GpuTransfer(const GpuTransfer&) = delete;
  GpuTransfer& operator=(const GpuTransfer&) = delete;
  // The C calls, which throw nothing on a device that has failed.
  ~GpuTransfer() override {
    clEnqueueUnmapMemObject(on_.queue(), pinned_(), host_.data(), 0, nullptr, nullptr);
    clFinish(on_.queue());
  }

  void enqueue(cl::Event& done) override {
    const size_t bytes = host_.size_bytes();
    if (upload_) {
      on_.queue.enqueueWriteBuffer(device_, CL_FALSE, 0, bytes, host_.data(), nullptr, &done);
    } else {
      on_.queue.enqueueReadBuffer(device_, CL_FALSE, 0, bytes, host_.data(), nullptr, &done);
    }
  }
  Work work() const override { return {.bytes = host_.size_bytes()}; }

  void wipe() override {
    if (upload_) {
      on_.queue.enqueueFillBuffer(device_, cl_uint{0}, 0, host_.size_bytes());
    } else {
      std::ranges::fill(host_, 0);
    }
  }

  bool is_right(uint64_t /*commands*/) override {
    if (upload_) return buffer_holds<uint64_t>(on_, device_, host_.size_bytes(), word_at);
    for (size_t i = 0; i < host_.size(); ++i) {
      if (host_[i] != word_at(i)) return false;
    }
    return true;
  }

 private:
  const GpuQueue& on_;
  bool upload_;
  cl::Buffer device_;
  cl::Buffer pinned_;
  std::span<uint64_t> host_;
};

// One work item, which counts its launches.
class GpuLaunch final : public GpuTest {
 public:
  explicit GpuLaunch(const GpuQueue& on)
      : on_(on),
        kernel_(on.compile("kernel void launch(global uint* count) { ++*count; }", "launch")),
        count_(on.context, CL_MEM_READ_WRITE, sizeof(cl_uint)) {
    kernel_.setArg(0, count_);
  }

  void enqueue(cl::Event& done) override {
    on_.queue.enqueueNDRangeKernel(kernel_, cl::NullRange, 1, 1, nullptr, &done);
  }
  Work work() const override { return {}; }
  void wipe() override { on_.queue.enqueueFillBuffer(count_, cl_uint{0}, 0, sizeof(cl_uint)); }
  bool is_right(uint64_t commands) override {
    return buffer_holds<cl_uint>(on_, count_, sizeof(cl_uint),
                                 [&](size_t) { return static_cast<cl_uint>(commands); });
  }

 private:
  const GpuQueue& on_;
  cl::Kernel kernel_;
  cl::Buffer count_;
};

}  // namespace

std::unique_ptr<GpuTest> make_gpu_triad(const GpuQueue& on, uint64_t size) {
  return std::make_unique<GpuTriad>(on, size);
}

std::unique_ptr<GpuTest> make_gpu_transfer(const GpuQueue& on, uint64_t size, bool upload) {
  return std::make_unique<GpuTransfer>(on, size, upload);
}

std::unique_ptr<GpuTest> make_gpu_launch(const GpuQueue& on) {
  return std::make_unique<GpuLaunch>(on);
}

}  // namespace lockstep
