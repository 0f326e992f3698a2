#include "agent/workloads/disk/account.h"

#include <sys/resource.h>

#include <numeric>
#include <span>

namespace lockstep {
namespace {

// These keep a record within a few MiB.
constexpr size_t kStepsPerAgent = 1 << 17;
constexpr size_t kTracedPerAgent = 1 << 18;
constexpr size_t kBucketsPerAgent = 1 << 19;
constexpr size_t kStepsPerLane = 1 << 13;

std::map<std::string, double> thread_usage() {
  rusage used{};
  ::getrusage(RUSAGE_THREAD, &used);
  const auto seconds = [](timeval time) { return time.tv_sec + (time.tv_usec / 1e6); };
  return {{"user_s", seconds(used.ru_utime)},
          {"system_s", seconds(used.ru_stime)},
          {"switches", used.ru_nvcsw + used.ru_nivcsw},
          {"major_faults", used.ru_majflt},
          {"minor_faults", used.ru_minflt}};
}

}  // namespace

Account::Account(const pb::EachWorker& wanted, size_t workers, bool mixed) : mixed_(mixed) {
  const size_t lanes = mixed ? 2 : 1;
  for (Book& book : std::span(books_).first(lanes)) {
    book.step = std::clamp<Nanos>(Nanos(wanted.step_ns()), 1ms, 24h);
    book.steps.resize(std::min(kStepsPerAgent / workers / lanes, kStepsPerLane) / 2 * 2);
    if (wanted.trace()) book.trace.resize(kTracedPerAgent / workers / lanes);
    if (wanted.histogram_step_ns() > 0) {
      book.latencies.emplace(std::clamp<Nanos>(Nanos(wanted.histogram_step_ns()), 1ms, 24h),
                             kBucketsPerAgent / workers / lanes);
    }
  }
}

void Account::begin(Instant start) {
  start_ = start;
  for (Book& book : books_) book.step_end = start + book.step;
  depths_ = {};
  usage_ = thread_usage();
}

void Account::end() {
  end_ = monotonic_now();
  for (const auto& [what, amount] : thread_usage()) usage_[what] = amount - usage_[what];
  const auto began = std::chrono::system_clock::now() - (end_ - start_);
  usage_["began_unix_s"] = std::chrono::duration<double>(began.time_since_epoch()).count();
}

void Account::turn_page(Book& book, Instant now) const {
  while (static_cast<size_t>((now - start_) / book.step) >= book.steps.size()) {
    const size_t half = book.steps.size() / 2;
    for (size_t i = 0; i < half; ++i) {
      const Step first = book.steps[2 * i];
      const Step second = book.steps[(2 * i) + 1];
      book.steps[i] = {first.ops + second.ops, first.bytes + second.bytes, first.sum + second.sum,
                       std::max(first.longest, second.longest)};
    }
    std::ranges::fill(std::span(book.steps).subspan(half), Step());
    book.step *= 2;
  }
  book.current = (now - start_) / book.step;
  book.step_end = start_ + book.step * static_cast<int64_t>(book.current + 1);
}

void Account::fill(const Book& book, const Meter& meter, pb::WorkerAccount::Lane& lane) const {
  pb::WorkerAccount::Log& steps = *lane.mutable_steps();
  // Time after the last operation, as in a flush, is part of the log too.
  const size_t last =
      std::clamp<size_t>((end_ - start_) / book.step, book.current, book.steps.size() - 1);
  for (size_t i = 0; i <= last; ++i) {
    const Step& step = book.steps[i];
    steps.add_end_ns(
        std::min<Nanos>(book.step * static_cast<int64_t>(i + 1), end_ - start_).count());
    steps.add_ops(step.ops);
    steps.add_bytes(step.bytes);
    steps.add_sum_ns(step.sum.count());
    steps.add_max_ns(step.longest.count());
  }
  if (book.latencies) book.latencies->fill(end_ - start_, *lane.mutable_latencies());
  if (book.trace.empty() || book.traced < meter.ops()) return;
  pb::WorkerAccount::Log& operations = *lane.mutable_operations();
  for (const Traced& traced : std::span(book.trace).first(book.traced)) {
    operations.add_end_ns(std::max(traced.end, 0ns).count());
    operations.add_bytes(traced.length);
    operations.add_max_ns(traced.latency.count());
    operations.add_offsets(traced.offset);
  }
}

pb::WorkerAccount Account::report(const std::array<const Meter*, 3>& meters) const {
  pb::WorkerAccount account;
  account.mutable_usage()->insert(usage_.begin(), usage_.end());
  // An operation that ends as it is issued never enters the queue, so it counts at depth 1.
  auto depths = depths_;
  const uint64_t all = meters[0]->ops() + (mixed_ ? meters[1]->ops() : 0);
  depths[0] += all - std::min(all, std::reduce(depths.begin(), depths.end()));
  for (size_t i = 0; i < depths.size(); ++i) {
    (*account.mutable_usage())["ops_at_depth_" + std::to_string(1 << i)] =
        static_cast<double>(depths.at(i));
  }
  for (size_t i = 0; i < meters.size(); ++i) {
    if (meters.at(i) == nullptr || (i == 1 && !mixed_)) continue;
    pb::WorkerAccount::Lane& lane = *account.add_lanes();
    lane.set_name(meters.at(i)->lane());
    *lane.mutable_latency() = meters.at(i)->latency().to_proto();
    if (i < books_.size()) fill(books_.at(i), *meters.at(i), lane);
  }
  return account;
}

}  // namespace lockstep
