#include "controller/session/run_together.h"

#include <fmt/format.h>

#include <algorithm>
#include <exception>
#include <list>
#include <semaphore>
#include <thread>
#include <utility>
#include "controller/session/session.h"

namespace lockstep {
namespace {

constexpr const char* kAsLoad = "background load:";

// One test's steps, which block at each timed group. They have a thread so that they can be
// suspended there, but only one of all the threads ever runs.
class ConcurrentTest {
 public:
  enum class Use : uint8_t {
    kRecorded,
    // Load beside another's trials, to be recorded once that search has a load to confirm.
    kPostponed,
    kLoad,
    kDismissed,
  };

  ConcurrentTest(Driver& driver, const Part& part, Use use)
      : driver_(driver), part_(part), use_(use), thread_([this] { run_steps(); }) {}
  ConcurrentTest(const ConcurrentTest&) = delete;
  ConcurrentTest& operator=(const ConcurrentTest&) = delete;
  ~ConcurrentTest() {
    aborted_ = true;
    if (!done_) hand_over();
  }

  const Part& part() const { return part_; }
  Use use() const { return use_; }
  bool is_done() const { return done_; }

  // Lets it go on to its next timed group. False if it has none.
  bool advance() {
    if (!done_) hand_over();
    if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
    return !done_;
  }
  bool offers_trial() const {
    return use_ == Use::kRecorded && !done_ && group_.role == Role::kProbe;
  }
  bool offers_figure() const {
    return use_ == Use::kRecorded && !done_ && group_.role != Role::kProbe;
  }
  // Only before its first phase, since it will begin again.
  bool can_be_postponed() const { return offers_figure() && !has_run_ && !part_.once; }
  void postpone() {
    use_ = Use::kPostponed;
    session_->mute(kAsLoad);
    group_.leave_unmeasured(fmt::format("{} {}", kAsLoad, group_.test));
    group_.stop_rule = nullptr;
    holds_offer_ = true;
  }
  // Whether it has a group from before that no phase has taken.
  bool holds_offer() const { return holds_offer_; }
  Group take_group() {
    has_run_ = true;
    holds_offer_ = false;
    return std::move(group_);
  }
  void deliver(GroupRecord record) { record_ = std::move(record); }
  // It hurries through the rest of its step, which clears up its files.
  void dismiss() {
    use_ = Use::kDismissed;
    advance();
  }

 private:
  void hand_over() {
    own_turn_.release();
    others_turn_.acquire();
  }

  void run_steps() {
    own_turn_.acquire();
    try {
      Session session(driver_, part_, Concurrency::kTogether,
                      [this](Group group) { return offer(std::move(group)); });
      const bool recorded = use_ == Use::kRecorded;
      session_ = &session;
      if (!recorded) session.mute(kAsLoad);
      for (const Step& step : part_.steps) {
        if (aborted_ || use_ == Use::kDismissed) break;
        if (recorded) notify(driver_.ledger().watchers().on_step_begun, step);
        step.run(session);
        if (use_ == Use::kRecorded) notify(driver_.ledger().watchers().on_step_done, step);
      }
    } catch (const Error&) {
      // A search that is hurried may find no answer, which nobody is waiting for.
      if (use_ != Use::kDismissed) error_ = std::current_exception();
    } catch (...) {
      error_ = std::current_exception();
    }
    done_ = true;
    others_turn_.release();
  }

  GroupRecord offer(Group group) {
    // Whether the others' figures are steady is all that matters.
    if (use_ != Use::kRecorded) group.stop_rule = nullptr;
    if (use_ == Use::kDismissed) {
      group.duration = 1ms;
      return std::move(driver_.run({std::move(group)})[0]);
    }
    group_ = std::move(group);
    others_turn_.release();
    own_turn_.acquire();
    if (aborted_) throw RunAborted();
    return std::move(record_);
  }

  Driver& driver_;
  const Part& part_;
  Use use_;
  Session* session_ = nullptr;
  Group group_;
  GroupRecord record_;
  bool has_run_ = false;
  bool holds_offer_ = false;
  bool done_ = false;
  bool aborted_ = false;
  std::exception_ptr error_;
  std::binary_semaphore own_turn_{0};
  std::binary_semaphore others_turn_{0};
  std::jthread thread_;
};

// Takes each unrecorded test to its next timed group, from its beginning again if it has ended.
void advance_background(Driver& driver, std::list<ConcurrentTest>& tests) {
  for (auto test = tests.begin(); test != tests.end();) {
    const bool is_postponed = test->use() == ConcurrentTest::Use::kPostponed;
    if (test->use() != ConcurrentTest::Use::kRecorded && !test->holds_offer()) test->advance();
    if (!test->is_done()) {
      ++test;
      continue;
    }
    const Part& part = test->part();
    test = tests.erase(test);
    if (part.once) continue;
    const auto again =
        tests.emplace(test, driver, part,
                      is_postponed ? ConcurrentTest::Use::kPostponed : ConcurrentTest::Use::kLoad);
    if (!again->advance()) tests.erase(again);
  }
}

// A trial's load is not the one that its search will answer with, so the tests beside it wait to be
// recorded. Returns whether any test has a group to record or to try.
bool advance_recorded(Driver& driver, std::list<ConcurrentTest>& tests) {
  for (ConcurrentTest& test : tests) {
    if (test.use() == ConcurrentTest::Use::kRecorded) test.advance();
  }
  if (std::ranges::any_of(tests, &ConcurrentTest::offers_trial)) {
    for (ConcurrentTest& test : tests) {
      if (test.can_be_postponed()) test.postpone();
    }
    return true;
  }
  for (auto test = tests.begin(); test != tests.end(); ++test) {
    if (test->use() != ConcurrentTest::Use::kPostponed) continue;
    test->dismiss();
    const Part& part = test->part();
    test = tests.emplace(tests.erase(test), driver, part, ConcurrentTest::Use::kRecorded);
    test->advance();
  }
  return std::ranges::any_of(tests, [](const ConcurrentTest& test) {
    return test.offers_figure() || test.offers_trial();
  });
}

void run_phase(Driver& driver, std::list<ConcurrentTest>& tests) {
  const bool has_trial = std::ranges::any_of(tests, &ConcurrentTest::offers_trial);
  std::vector<Group> groups;
  for (ConcurrentTest& test : tests) groups.push_back(test.take_group());
  std::vector<GroupRecord> records = driver.run(std::move(groups));
  // Tests that are to run once are expected to end when they will.
  const bool may_part =
      std::ranges::all_of(tests, [](const ConcurrentTest& test) { return test.part().once; });
  auto record = records.begin();
  for (ConcurrentTest& test : tests) {
    if (may_part) record->neighbour_ended_after.reset();
    record->beside_a_trial = has_trial;
    test.deliver(std::move(*record++));
  }
}

}  // namespace

void run_together(Driver& driver, const Batch& batch) {
  std::list<ConcurrentTest> tests;
  for (const Part& part : batch.parts)
    tests.emplace_back(driver, part, ConcurrentTest::Use::kRecorded);
  while (advance_recorded(driver, tests)) {
    advance_background(driver, tests);
    run_phase(driver, tests);
  }
  for (ConcurrentTest& test : tests) test.dismiss();
}

}  // namespace lockstep
