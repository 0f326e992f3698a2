#include <fmt/format.h>
#include <memory>

#include "controller/families/integrity/agreement.h"

namespace lockstep {
namespace {

using pb::Order;
using pb::OrderReport;

// NFSv3 sees a change by its time, which a server's clock may give in steps of 10 ms.
constexpr Nanos kTimeBetweenVersions = 25ms;
constexpr Nanos kTimeBetweenLooks = 20ms;
constexpr uint64_t kOperationsInAnOrder = 64;

// A host that writes a file, and the next one, which reads it.
class WriterAndReader : public std::enable_shared_from_this<WriterAndReader> {
 public:
  WriterAndReader(Dispatcher& dispatcher, size_t host, uint32_t first_worker, uint32_t file)
      : dispatcher_(dispatcher), writer_{host, first_worker}, file_(file) {}

  void publish() {
    Order order = make_order(Order::PUBLISH, file_, ++version_);
    order.set_pause_ns(kTimeBetweenVersions.count());
    ask(writer_, order, [this](const OrderReport& report) {
      written_s_ = report.time_s();
      report.done() > 0 ? read_after_close() : publish();
    });
  }

  // The reader has looked in vain, and may remember that.
  void make_a_name() {
    ask(reader(), make_order(Order::LOOK, file_, ++version_, Order::OPEN),
        [this](const OrderReport&) {
          ask(writer_, make_order(Order::CLAIM, file_, version_, Order::OPEN),
              [this](const OrderReport& report) {
                report.done() > 0 ? look_for_it(dispatcher_.now()) : make_a_name();
              });
        });
  }

  void replace() {
    Order order = make_order(Order::REPLACE, file_, version_ + 1);
    order.set_count(version_ == 0 ? 1 : kOperationsInAnOrder);
    ask(writer_, order, [this](const OrderReport& report) {
      if (version_ == 0 && report.done() > 0) read_meanwhile();
      version_ += report.done();
      written_s_ = report.time_s();
      dispatcher_.outcomes.evidence["replacements"] += static_cast<double>(report.done());
      replace();
    });
  }

 private:
  Seat reader() const { return {dispatcher_.host_after(writer_.host), writer_.worker + 1}; }

  void ask(Seat seat, const Order& order, const Dispatcher::Then& then) {
    if (dispatcher_.is_ending() || !dispatcher_.is_live(writer_.host)) return;
    dispatcher_.send(seat, order, [self = shared_from_this(), then](const OrderReport& report) {
      if (report.status() == OrderReport::UNKNOWN) ++self->dispatcher_.outcomes.unknown;
      then(report);
    });
  }

  void judge(size_t reader_host, const OrderReport& report, const std::string& kind,
             const std::string& circumstances) {
    dispatcher_.outcomes.judged += report.done();
    dispatcher_.outcomes.violations += report.damaged();
    for (const pb::Damage& damage : report.damage()) {
      pb::Violation* violation = dispatcher_.describe(kind.empty() ? damage.kind() : kind,
                                                      {writer_.host, reader_host}, report.time_s());
      if (violation == nullptr) return;
      violation->set_file(damage.file());
      violation->set_offset(static_cast<double>(damage.offset()));
      violation->set_written(utc_text(written_s_));
      violation->set_detail(fmt::format("{}, the reader found {}", circumstances, damage.found()));
    }
  }

  void read_after_close() {
    ask(reader(), make_order(Order::READ, file_, version_),
        [this, host = reader().host](const OrderReport& report) {
          judge(host, report, "stale",
                fmt::format("opening the file after write {} had been closed", version_));
          publish();
        });
  }

  void look_for_it(Instant made_at, bool is_first = true) {
    double& longest_s = dispatcher_.outcomes.evidence["new_name_delay_s"];
    if (!is_first) longest_s = std::max(longest_s, to_seconds(dispatcher_.now() - made_at));
    if (dispatcher_.is_ending() && !is_first)
      dispatcher_.outcomes.evidence["names_not_yet_seen"] += 1;
    Order order = make_order(Order::LOOK, file_, version_, Order::OPEN);
    if (!is_first) order.set_pause_ns(kTimeBetweenLooks.count());
    ask(reader(), order, [this, made_at](const OrderReport& report) {
      if (report.done() == 0) return look_for_it(made_at, false);
      Order removal = make_order(Order::REMOVE, file_, version_, Order::OPEN);
      removal.set_pause_ns(kTimeBetweenVersions.count());
      ask(writer_, removal, [this](const OrderReport&) { make_a_name(); });
    });
  }

  void read_meanwhile() {
    Order order = make_order(Order::READ_REPLACED, file_, 0);
    order.set_count(kOperationsInAnOrder);
    ask(reader(), order, [this, host = reader().host](const OrderReport& report) {
      judge(host, report, "",
            fmt::format("while the file was being replaced by rename, at about its version {}",
                        version_));
      read_meanwhile();
    });
  }

  Dispatcher& dispatcher_;
  const Seat writer_;
  const uint32_t file_;
  uint64_t version_ = 0;
  double written_s_ = 0;
};

}  // namespace

void start_visibility(Dispatcher& dispatcher) {
  uint32_t file = 0;
  for (const size_t host : dispatcher.live_hosts())
    std::make_shared<WriterAndReader>(dispatcher, host, 0, file++)->publish();
  std::make_shared<WriterAndReader>(dispatcher, *dispatcher.live_hosts().begin(), 2, file)
      ->make_a_name();
}

void start_rename(Dispatcher& dispatcher) {
  uint32_t file = 0;
  for (const size_t host : dispatcher.live_hosts())
    std::make_shared<WriterAndReader>(dispatcher, host, 0, file++)->replace();
}

}  // namespace lockstep
