#include "controller/session/ensemble.h"

#include <algorithm>
#include <exception>
#include <list>
#include <semaphore>
#include <thread>
#include <utility>
#include "controller/session/session.h"

namespace lockstep {
namespace {

// One test's steps, which block at each timed group. They have a thread so that they can be
// suspended there, but only one of all the threads ever runs.
class Player {
 public:
  enum class Role : uint8_t { kRecorded, kCompany, kDismissed };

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
  Group take_group() { return std::move(group_); }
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
      if (!recorded) session.mute("keeping company:");
      for (const Step& step : part_.steps) {
        if (aborted_ || role_ == Role::kDismissed) break;
        if (recorded) notify(driver_.ledger().watchers().on_step_begun, step);
        step.run(session);
        if (recorded) notify(driver_.ledger().watchers().on_step_done, step);
      }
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
  Group group_;
  GroupRecord record_;
  bool done_ = false;
  bool aborted_ = false;
  std::exception_ptr error_;
  std::binary_semaphore own_turn_{0};
  std::binary_semaphore others_turn_{0};
  std::jthread thread_;
};

// Afterwards every player has a group on offer.
void keep_company(Driver& driver, std::list<Player>& players) {
  for (auto player = players.begin(); player != players.end();) {
    if (player->role() == Player::Role::kCompany) player->advance();
    if (!player->is_done()) {
      ++player;
      continue;
    }
    const Part& part = player->part();
    player = players.erase(player);
    if (part.once) continue;
    const auto again = players.emplace(player, driver, part, Player::Role::kCompany);
    if (!again->advance()) players.erase(again);
  }
}

void play_phase(Driver& driver, std::list<Player>& players) {
  std::vector<Group> groups;
  for (Player& player : players) groups.push_back(player.take_group());
  std::vector<GroupRecord> records = driver.run(std::move(groups));
  // Tests that are to run once are expected to end when they will.
  const bool may_part =
      std::ranges::all_of(players, [](const Player& player) { return player.part().once; });
  auto record = records.begin();
  for (Player& player : players) {
    if (may_part) record->company_left_after.reset();
    player.deliver(std::move(*record++));
  }
}

}  // namespace

void run_together(Driver& driver, const Lineup& lineup) {
  std::list<Player> players;
  for (const Part& part : lineup.parts) players.emplace_back(driver, part, Player::Role::kRecorded);
  while (true) {
    bool anything_to_record = false;
    for (Player& player : players) {
      if (player.role() == Player::Role::kRecorded) anything_to_record |= player.advance();
    }
    if (!anything_to_record) break;
    keep_company(driver, players);
    play_phase(driver, players);
  }
  for (Player& player : players) player.dismiss();
}

}  // namespace lockstep
