#include "controller/session/ensemble.h"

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

constexpr const char* kKeepingCompany = "keeping company:";

// One test's steps, which block at each timed group. They have a thread so that they can be
// suspended there, but only one of all the threads ever runs.
class Player {
 public:
  enum class Role : uint8_t {
    kRecorded,
    // Company for another's trials, to be recorded once that search has a load to confirm.
    kPostponed,
    kCompany,
    kDismissed,
  };

  Player(Driver& driver, const Part& part, Role role)
      : driver_(driver), part_(part), role_(role), thread_([this] { play(); }) {}
  Player(const Player&) = delete;
  Player& operator=(const Player&) = delete;
  ~Player() {
    aborted_ = true;
    if (!done_) hand_over();
  }

  const Part& part() const { return part_; }
  Role role() const { return role_; }
  bool is_done() const { return done_; }

  // Lets it go on to its next timed group. False if it has none.
  bool advance() {
    if (!done_) hand_over();
    if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
    return !done_;
  }
  bool offers_trial() const { return role_ == Role::kRecorded && !done_ && group_.is_trial; }
  bool offers_figure() const { return role_ == Role::kRecorded && !done_ && !group_.is_trial; }
  // Only before its first phase, since it will begin again.
  bool can_be_postponed() const { return offers_figure() && !has_played_ && !part_.once; }
  void postpone() {
    role_ = Role::kPostponed;
    session_->mute(kKeepingCompany);
    group_.purpose = fmt::format("{} {}", kKeepingCompany, group_.test);
    group_.stop_rule = nullptr;
    holds_offer_ = true;
  }
  // Whether it has a group from before that no phase has taken.
  bool holds_offer() const { return holds_offer_; }
  Group take_group() {
    has_played_ = true;
    holds_offer_ = false;
    return std::move(group_);
  }
  void deliver(GroupRecord record) { record_ = std::move(record); }
  // It hurries through the rest of its step, which clears up its files.
  void dismiss() {
    role_ = Role::kDismissed;
    advance();
  }

 private:
  void hand_over() {
    own_turn_.release();
    others_turn_.acquire();
  }

  void play() {
    own_turn_.acquire();
    try {
      Session session(driver_, part_, Company::kTogether,
                      [this](Group group) { return offer(std::move(group)); });
      const bool recorded = role_ == Role::kRecorded;
      session_ = &session;
      if (!recorded) session.mute(kKeepingCompany);
      for (const Step& step : part_.steps) {
        if (aborted_ || role_ == Role::kDismissed) break;
        if (recorded) notify(driver_.ledger().watchers().on_step_begun, step);
        step.run(session);
        if (role_ == Role::kRecorded) notify(driver_.ledger().watchers().on_step_done, step);
      }
    } catch (const Error&) {
      // A search that is hurried may find no answer, which nobody is waiting for.
      if (role_ != Role::kDismissed) error_ = std::current_exception();
    } catch (...) {
      error_ = std::current_exception();
    }
    done_ = true;
    others_turn_.release();
  }

  GroupRecord offer(Group group) {
    // Whether the others' figures are steady is all that matters.
    if (role_ != Role::kRecorded) group.stop_rule = nullptr;
    if (role_ == Role::kDismissed) {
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
  Role role_;
  Session* session_ = nullptr;
  Group group_;
  GroupRecord record_;
  bool has_played_ = false;
  bool holds_offer_ = false;
  bool done_ = false;
  bool aborted_ = false;
  std::exception_ptr error_;
  std::binary_semaphore own_turn_{0};
  std::binary_semaphore others_turn_{0};
  std::jthread thread_;
};

// Takes each unrecorded test to its next timed group, from its beginning again if it has ended.
void keep_company(Driver& driver, std::list<Player>& players) {
  for (auto player = players.begin(); player != players.end();) {
    const bool is_postponed = player->role() == Player::Role::kPostponed;
    if (player->role() != Player::Role::kRecorded && !player->holds_offer()) player->advance();
    if (!player->is_done()) {
      ++player;
      continue;
    }
    const Part& part = player->part();
    player = players.erase(player);
    if (part.once) continue;
    const auto again = players.emplace(
        player, driver, part, is_postponed ? Player::Role::kPostponed : Player::Role::kCompany);
    if (!again->advance()) players.erase(again);
  }
}

// A trial's load is not the one that its search will answer with, so the tests beside it wait to be
// recorded. Returns whether any test has a group to record or to try.
bool advance_recorded(Driver& driver, std::list<Player>& players) {
  for (Player& player : players) {
    if (player.role() == Player::Role::kRecorded) player.advance();
  }
  if (std::ranges::any_of(players, &Player::offers_trial)) {
    for (Player& player : players) {
      if (player.can_be_postponed()) player.postpone();
    }
    return true;
  }
  for (auto player = players.begin(); player != players.end(); ++player) {
    if (player->role() != Player::Role::kPostponed) continue;
    player->dismiss();
    const Part& part = player->part();
    player = players.emplace(players.erase(player), driver, part, Player::Role::kRecorded);
    player->advance();
  }
  return std::ranges::any_of(players, [](const Player& player) {
    return player.offers_figure() || player.offers_trial();
  });
}

void play_phase(Driver& driver, std::list<Player>& players) {
  const bool has_trial = std::ranges::any_of(players, &Player::offers_trial);
  std::vector<Group> groups;
  for (Player& player : players) groups.push_back(player.take_group());
  std::vector<GroupRecord> records = driver.run(std::move(groups));
  // Tests that are to run once are expected to end when they will.
  const bool may_part =
      std::ranges::all_of(players, [](const Player& player) { return player.part().once; });
  auto record = records.begin();
  for (Player& player : players) {
    if (may_part) record->company_left_after.reset();
    record->beside_a_trial = has_trial;
    player.deliver(std::move(*record++));
  }
}

}  // namespace

void run_together(Driver& driver, const Lineup& lineup) {
  std::list<Player> players;
  for (const Part& part : lineup.parts) players.emplace_back(driver, part, Player::Role::kRecorded);
  while (advance_recorded(driver, players)) {
    keep_company(driver, players);
    play_phase(driver, players);
  }
  for (Player& player : players) player.dismiss();
}

}  // namespace lockstep
