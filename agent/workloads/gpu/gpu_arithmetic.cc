#include <fmt/format.h>

#include <bit>
#include <cmath>
#include <limits>
#include <vector>

#include "agent/workloads/gpu/gpu_test.h"

namespace lockstep {
namespace {

// Each work item keeps twelve independent chains in registers, and a step is one multiply-add on
// each. Reals approach b / (1 - a). Integers take a neighbour's square, which no compiler can fold.
constexpr const char* kArithmeticSource = R"(
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
#ifdef INTEGERS
#define ADVANCE(x, next) x += next * next;
#else
#define ADVANCE(x, next) x = x * a + b;
#endif
#define STEP ADVANCE(x0, x1) ADVANCE(x1, x2) ADVANCE(x2, x3) ADVANCE(x3, x4) \
             ADVANCE(x4, x5) ADVANCE(x5, x6) ADVANCE(x6, x7) ADVANCE(x7, x8) \
             ADVANCE(x8, x9) ADVANCE(x9, x10) ADVANCE(x10, x11) ADVANCE(x11, x0)
#define FOUR(work) work work work work
kernel void arithmetic(global VECTOR* sums, global const VECTOR* seeds, SCALAR a, SCALAR b,
                       uint steps) {
  global const VECTOR* s = seeds + get_global_id(0) % STARTS;
  VECTOR x0 = s[0], x1 = s[1], x2 = s[2], x3 = s[3], x4 = s[4], x5 = s[5], x6 = s[6], x7 = s[7],
         x8 = s[8], x9 = s[9], x10 = s[10], x11 = s[11];
  for (uint step = 0; step < steps; step += 16) { FOUR(FOUR(STEP)) }
  sums[get_global_id(0)] = x0 + x1 + x2 + x3 + x4 + x5 + x6 + x7 + x8 + x9 + x10 + x11;
})";

constexpr size_t kChains = 12;
// Work items this far apart have the same seeds.
constexpr size_t kStarts = 8;
constexpr cl_uint kFewestSteps = 256;
// Beyond this, an f32's rounding would hide a wrong answer.
constexpr cl_uint kMostSteps = 65536;

template <typename Scalar>
class GpuArithmetic final : public GpuTest {
 public:
  GpuArithmetic(const GpuQueue& on, const std::string& type, cl_uint preferred_lanes)
      : on_(on),
        lanes_(std::bit_floor(std::clamp<cl_uint>(preferred_lanes, 1, 16))),
        kernel_(on.compile(kArithmeticSource, "arithmetic",
                           fmt::format("-DSCALAR={0} -DVECTOR={0}{1} -DSTARTS={2}{3}", type,
                                       lanes_ > 1 ? std::to_string(lanes_) : "", kStarts,
                                       kIsInteger ? " -DINTEGERS" : ""))),
        seeds_((kStarts + kChains) * lanes_) {
    // Whole waves of groups for every compute unit. A processor's unit runs one item at a time.
    const bool is_processor = on.gpu.facts.is_processor();
    group_ = std::bit_floor(
        std::min<size_t>(is_processor ? 8 : 256,
                         kernel_.getWorkGroupInfo<CL_KERNEL_WORK_GROUP_SIZE>(on.gpu.device)));
    items_ = on.gpu.device.getInfo<CL_DEVICE_MAX_COMPUTE_UNITS>() * (is_processor ? 1024 : 8192);
    for (size_t i = 0; i < seeds_.size(); ++i) {
      seeds_[i] = static_cast<Scalar>(kIsInteger ? (i + 1) * 1234567.0 : 1 + (i / 337.0));
    }
    sums_ = cl::Buffer(on.context, CL_MEM_WRITE_ONLY, sum_bytes());
    seed_buffer_ = cl::Buffer(on.context, CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR,
                              seeds_.size() * sizeof(Scalar), seeds_.data());
    kernel_.setArg(0, sums_);
    kernel_.setArg(1, seed_buffer_);
    set_steps(kFewestSteps);
  }

  void enqueue(cl::Event& done) override {
    on_.queue.enqueueNDRangeKernel(kernel_, cl::NullRange, items_, group_, nullptr, &done);
  }

  Work work() const override { return {.ops = items_ * lanes_ * kChains * steps_ * 2}; }

  bool lengthen() override {
    if (steps_ == kMostSteps) return false;
    set_steps(steps_ * 2);
    return true;
  }

  void wipe() override { on_.queue.enqueueFillBuffer(sums_, cl_uint{0}, 0, sum_bytes()); }

  bool is_right(uint64_t /*commands*/) override {
    std::vector<Scalar> sums(items_ * lanes_);
    on_.queue.enqueueReadBuffer(sums_, CL_TRUE, 0, sum_bytes(), sums.data());
    const size_t distinct = kStarts * lanes_;
    for (size_t i = 0; i < sums.size(); ++i) {
      // Items with the same seeds must agree to the last bit, however the device rounds.
      if (i < distinct ? !is_expected(i, sums[i]) : sums[i] != sums[i - distinct]) return false;
    }
    return true;
  }

 private:
  static constexpr bool kIsInteger = std::is_integral_v<Scalar>;

  size_t sum_bytes() const { return items_ * lanes_ * sizeof(Scalar); }

  // However many steps there are, a real ends far from both its seed and its limit.
  void set_steps(cl_uint steps) {
    steps_ = steps;
    a_ = static_cast<Scalar>(1 - (0.7310585 / steps));
    b_ = static_cast<Scalar>(7.389056 / steps);
    kernel_.setArg(2, a_);
    kernel_.setArg(3, b_);
    kernel_.setArg(4, steps_);
  }

  bool is_expected(size_t first_seed, Scalar found) const {
    std::array<Scalar, kChains> x{};
    for (size_t chain = 0; chain < kChains; ++chain) x[chain] = seeds_[first_seed + chain * lanes_];
    for (cl_uint step = 0; step < steps_; ++step) {
      for (size_t chain = 0; chain < kChains; ++chain) {
        const Scalar next = x[(chain + 1) % kChains];
        x[chain] = kIsInteger ? x[chain] + (next * next) : (x[chain] * a_) + b_;
      }
    }
    Scalar sum = 0;
    for (const Scalar each : x) sum += each;
    if constexpr (kIsInteger) {
      return found == sum;
    } else {
      // A fused multiply-add rounds once, and this loop may round twice.
      return std::abs(found - sum) <= sum * steps_ * std::numeric_limits<Scalar>::epsilon();
    }
  }

  const GpuQueue& on_;
  size_t lanes_;
  cl::Kernel kernel_;
  std::vector<Scalar> seeds_;
  size_t group_ = 1;
  size_t items_ = 0;
  cl::Buffer sums_;
  cl::Buffer seed_buffer_;
  cl_uint steps_ = 0;
  Scalar a_ = 0;
  Scalar b_ = 0;
};

}  // namespace

std::unique_ptr<GpuTest> make_gpu_arithmetic(const GpuQueue& on, pb::GpuJob::Test test) {
  const cl::Device& device = on.gpu.device;
  if (test == pb::GpuJob::INTOPS) {
    return std::make_unique<GpuArithmetic<uint32_t>>(
        on, "uint", device.getInfo<CL_DEVICE_PREFERRED_VECTOR_WIDTH_INT>());
  }
  if (test == pb::GpuJob::FLOPS_F64) {
    return std::make_unique<GpuArithmetic<double>>(
        on, "double", device.getInfo<CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE>());
  }
  return std::make_unique<GpuArithmetic<float>>(
      on, "float", device.getInfo<CL_DEVICE_PREFERRED_VECTOR_WIDTH_FLOAT>());
}

}  // namespace lockstep
