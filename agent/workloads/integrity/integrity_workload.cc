#include "agent/workloads/integrity/integrity_workload.h"

#include <deque>
#include <thread>

#include "agent/probes/memory.h"
#include "agent/targets/target_table.h"
#include "agent/workloads/integrity/order_runner.h"
#include "common/limits.h"

namespace lockstep {
namespace {

// One worker's orders, in the order that they came.
class Inbox {
 public:
  void add(pb::Order order) {
    const std::scoped_lock lock(mutex_);
    orders_.push_back(std::move(order));
    filled_.notify_one();
  }

  // It waits only briefly, so that the worker can see whether the run has ended.
  std::optional<pb::Order> take() {
    std::unique_lock lock(mutex_);
    if (!filled_.wait_for(lock, 50ms, [this] { return !orders_.empty(); })) return std::nullopt;
    pb::Order order = std::move(orders_.front());
    orders_.pop_front();
    return order;
  }

 private:
  std::mutex mutex_;
  std::condition_variable filled_;
  std::deque<pb::Order> orders_;
};

class OrderTask final : public Task {
 public:
  OrderTask(OrderRunner runner, Inbox& inbox, Worker& worker, const Workload& workload)
      : runner_(std::move(runner)), inbox_(inbox), worker_(worker), workload_(workload) {}

  // Only the controller knows when all is checked, so no stonewall ends it.
  void run() override {
    while (true) {
      worker_.show_life();
      // It also decides how long an outage may last.
      worker_.rest();
      const std::optional<pb::Order> order = inbox_.take();
      if (order && order->kind() == pb::Order::FINISH) return;
      if (order) workload_.tell(pack(runner_.carry_out(*order)));
    }
  }

 private:
  OrderRunner runner_;
  Inbox& inbox_;
  Worker& worker_;
  const Workload& workload_;
};

class IntegrityWorkload final : public Workload {
 public:
  IntegrityWorkload(pb::IntegrityJob job, RunContext& context) : job_(std::move(job)) {
    if (job_.scratch().empty() || job_.workers() == 0 || job_.workers() > 4 * kMaxThreads ||
        job_.block() == 0 || job_.block() % kSectorBytes != 0 || job_.block() > kMaxBlockBytes)
      throw unsound_order("this integrity job");
    require_memory(static_cast<double>(job_.block()) * job_.workers(),
                   "lower --block or --threads");
    volume_ = open_volume(job_.target(), context);
    inboxes_ = std::vector<Inbox>(job_.workers());
  }

  size_t worker_count() const override { return job_.workers(); }

  std::unique_ptr<Task> prepare(Worker& worker) override {
    worker.shorten_logs();
    SharedDirectory directory{.open = [this] { return volume_->open_tree(job_.scratch(), false); },
                              .is_gone =
                                  [this] {
                                    const std::scoped_lock lock(mutex_);
                                    return !volume_->shows_scratch(job_.scratch());
                                  }};
    OrderClock clock{.now = monotonic_now,
                     .sleep = [](Nanos span) { std::this_thread::sleep_for(span); },
                     .on_done = [&meter = worker.add_meter()](
                                    Nanos took) { meter.record(monotonic_now(), took, 0); }};
    return std::make_unique<OrderTask>(
        OrderRunner(job_, std::move(directory), std::move(clock), served_at_),
        inboxes_[worker.index()], worker, *this);
  }

  void hear(const Any& note) override {
    auto order = unpack<pb::Order>(note);
    const bool needs_ring = order.kind() == pb::Order::WRITE || order.kind() == pb::Order::CHECK;
    if (order.worker() >= job_.workers() || (needs_ring && order.slots() == 0))
      throw unsound_order("this integrity order");
    Inbox& inbox = inboxes_[order.worker()];
    inbox.add(std::move(order));
  }

 private:
  const pb::IntegrityJob job_;
  std::unique_ptr<Volume> volume_;
  // A volume serves one query at a time.
  std::mutex mutex_;
  std::vector<Inbox> inboxes_;
  std::atomic<Instant> served_at_;
};

}  // namespace

Handlers integrity_handlers() { return {job_handler<pb::IntegrityJob, IntegrityWorkload>()}; }

}  // namespace lockstep
