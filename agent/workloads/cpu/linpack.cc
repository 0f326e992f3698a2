#include <algorithm>
#include <cmath>
#include <ctime>
#include <limits>

#include "agent/core/buffer.h"
#include "agent/probes/memory.h"
#include "agent/workloads/cpu/cpu_kernels.h"
#include "agent/workloads/cpu/lapack.h"
#include "agent/workloads/cpu/peak.h"
#include "common/random.h"

namespace lockstep {
namespace {

// In [-0.5, 0.5). The residual makes the matrix again from this, so no copy is kept. The column
// after the last is the right-hand side.
double system_entry(uint64_t row, uint64_t column) {
  return static_cast<double>(mix_bits((column << 32) + row + 1) >> 11) * 0x1p-53 - 0.5;
}

size_t matrix_bytes(uint64_t order) {
  const auto rows = static_cast<double>(order);
  if (order < 2) throw bad_input("the matrix is too small; raise --order");
  require_memory(rows * rows * sizeof(double), "lower --order");
  return order * order * sizeof(double);
}

double largest_magnitude(const std::vector<double>& values) {
  double largest = 0;
  for (const double value : values) largest = std::max(largest, std::abs(value));
  return largest;
}

// One solve of a dense system, counted and checked by HPL's rules.
class LinpackTask final : public Task {
 public:
  explicit LinpackTask(const KernelSetup& setup)
      : setup_(setup),
        order_(setup.job.order()),
        matrix_(matrix_bytes(order_)),
        meter_(setup.worker.add_meter()) {
    const std::optional<int> threads = lapack_.use_threads(static_cast<int>(setup.job.threads()));
    if (threads) (*setup.outcome.detail.mutable_evidence())["library_threads"] = *threads;
    setup.outcome.method["library"] = lapack_.description();
    if (!threads) setup.outcome.method["threads"] = "as the library chooses";
    const VectorLoops& loops = vector_loops({});
    describe_peak(setup, loops, Arithmetic::kFloat, loops.vector_bytes / sizeof(double));
    // A small solve makes the library's threads and buffers off the clock.
    fill(std::min<uint64_t>(order_, 512));
    lapack_.solve(entries(), solution_);
    fill(order_);
    // The library says nothing until it is done, so the CPU time that it uses is the sign of life.
    setup.context.watch_headway("linpack", [solving = solving_]() -> uint64_t {
      return *solving ? std::clock() / (CLOCKS_PER_SEC / 10) : 0;
    });
  }

  void run() override {
    *solving_ = true;
    solved_ = lapack_.solve(entries(), solution_);
    const Instant now = monotonic_now();
    *solving_ = false;
    const auto rows = static_cast<double>(order_);
    meter_.count(std::llround(rows * rows * (2.0 / 3 * rows + 1.5)), 0);
    meter_.mark(now);
  }

  void settle() override {
    constexpr double kHplLimit = 16;
    const double residual = scaled_residual();
    require_right_answer(solved_ && residual < kHplLimit, setup_.job);
    (*setup_.outcome.detail.mutable_evidence())["scaled_residual"] = residual;
  }

 private:
  double* entries() const { return reinterpret_cast<double*>(matrix_.bytes().data()); }

  void fill(uint64_t order) {
    solution_.resize(order);
    for (uint64_t column = 0; column <= order; ++column) {
      double* to = column < order ? entries() + column * order : solution_.data();
      for (uint64_t row = 0; row < order; ++row) to[row] = system_entry(row, column);
      setup_.worker.show_life();
    }
  }

  // |Ax - b| / (eps (|A| |x| + |b|) n), in the infinity norm.
  double scaled_residual() const {
    if (!std::ranges::all_of(solution_, [](double x) { return std::isfinite(x); })) {
      return std::numeric_limits<double>::infinity();
    }
    std::vector<double> errors(order_);
    std::vector<double> row_sums(order_);
    std::vector<double> right_side(order_);
    for (uint64_t row = 0; row < order_; ++row) {
      for (uint64_t column = 0; column < order_; ++column) {
        const double entry = system_entry(row, column);
        errors[row] += entry * solution_[column];
        row_sums[row] += std::abs(entry);
      }
      right_side[row] = system_entry(row, order_);
      errors[row] -= right_side[row];
      setup_.worker.show_life();
    }
    const double scale =
        largest_magnitude(row_sums) * largest_magnitude(solution_) + largest_magnitude(right_side);
    return largest_magnitude(errors) / (0x1p-53 * scale * static_cast<double>(order_));
  }

  KernelSetup setup_;
  Lapack lapack_;
  uint64_t order_;
  Buffer matrix_;
  Meter& meter_;
  std::vector<double> solution_;
  bool solved_ = false;
  std::shared_ptr<std::atomic<bool>> solving_ = std::make_shared<std::atomic<bool>>(false);
};

}  // namespace

std::unique_ptr<Task> make_linpack_task(const KernelSetup& setup) {
  return std::make_unique<LinpackTask>(setup);
}

}  // namespace lockstep
