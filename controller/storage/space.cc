#include "controller/storage/space.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "common/error.h"
#include "common/units.h"

namespace lockstep {
namespace {

Space free_space(const pb::TargetFacts& facts) {
  return {static_cast<double>(std::min(facts.available_bytes(), facts.in_memory()
                                                                    ? facts.available_memory_bytes()
                                                                    : UINT64_MAX)),
          facts.has_available_inodes() ? static_cast<double>(facts.available_inodes()) : 1e300};
}

Space least_of(const Space& one, const Space& other) {
  return {std::min(one.bytes, other.bytes), std::min(one.inodes, other.inodes)};
}

// Sets of files, each at the most that any test needs of it.
class FileSets {
 public:
  Space total() const { return total_; }

  void raise(const std::string& files, const Space& need) {
    Space& held = sets_[files];
    const Space most{std::max(held.bytes, need.bytes), std::max(held.inodes, need.inodes)};
    total_ = total_ + most - std::exchange(held, most);
  }
  Space take(const std::string& files) {
    const auto entry = sets_.extract(files);
    if (!entry) return {};
    total_ = total_ - entry.mapped();
    return entry.mapped();
  }

 private:
  std::map<std::string, Space> sets_;
  Space total_;
};

// What a plan's tests need of one file system. They are checked in order, and a search may check
// again at any time.
class FileSystemUse {
 public:
  void add(size_t turn, const std::string& files, const Space& need, bool lasts) {
    Turn& own = turns_[turn];
    if (turn != turns_.rbegin()->first) {
      own.passing.raise(files, need);
      return;
    }
    // The last test that uses the files decides whether they stay.
    FileSets& sets = lasts ? lasting_ : own.passing;
    sets.raise(files, (lasts ? own.passing : lasting_).take(files));
    sets.raise(files, need);
    own.lasting = lasting_.total();
  }

  Space take(size_t turn, const std::string& files) {
    add(turn, files, {}, false);
    return turns_.at(turn).passing.take(files);
  }

  Space in_use(size_t turn) const {
    return turns_.at(turn).lasting + turns_.at(turn).passing.total();
  }

 private:
  // Tests that run together.
  struct Turn {
    FileSets passing;
    Space lasting;
  };

  FileSets lasting_;
  std::map<size_t, Turn> turns_;
};

// By TargetFacts::space_id.
struct SpaceUse {
  std::map<std::string, FileSystemUse> file_systems;
};

// One step's needs on one file system.
struct StepNeeds {
  const SpaceNeed* first = nullptr;
  Space free{1e300, 1e300};
  Space own;
  FileSets named;
};

void refuse_shortage(const Session& session, const StepNeeds& step, const Space& needed,
                     const std::string& sized_by) {
  const bool lacks_bytes = needed.bytes > step.free.bytes;
  if (!lacks_bytes && needed.inodes <= step.free.inodes) return;
  const auto amount = [&](const Space& space) {
    return lacks_bytes ? format_bytes(space.bytes) : fmt::format("{:.0f}", space.inodes);
  };
  const std::string own = amount(step.own + step.named.total());
  throw bad_input(
      fmt::format("{} in {}: {} {}, and {} {} free; lower {}, or free some",
                  lacks_bytes ? "too little space" : "too few inodes", step.first->target,
                  own == amount(needed) ? "this test needs"
                                        : "with the tests beside it and the files that earlier "
                                          "ones leave, this test needs",
                  amount(needed), amount(step.free), lacks_bytes ? "is" : "are", sized_by))
      .on_host(session.hosts()[step.first->host].name);
}

}  // namespace

Space room_per_worker(const TargetSurvey& survey, const std::vector<Client>& clients) {
  std::map<std::string, double> workers;
  for (const auto& [host, facts] : survey.facts)
    workers[facts.space_id()] += static_cast<double>(clients[host].threads);
  Space room{1e300, 1e300};
  for (const auto& [host, facts] : survey.facts) {
    const Space free = free_space(facts);
    room = least_of(
        room, {free.bytes / workers[facts.space_id()], free.inodes / workers[facts.space_id()]});
  }
  return room;
}

void require_space(Session& session, const std::vector<SpaceNeed>& needs,
                   const std::string& sized_by) {
  const Part& part = session.part();
  auto& uses = session.state_of_run<SpaceUse>().file_systems;
  std::map<std::string, StepNeeds> steps;
  for (const SpaceNeed& need : needs) {
    StepNeeds& step = steps[need.facts->space_id()];
    if (step.first == nullptr) step.first = &need;
    step.free = least_of(step.free, free_space(*need.facts));
    const Space& space = need.space;
    if (need.files.empty()) {
      step.own = step.own + space;
    } else {
      step.named.raise(need.files, space);
      uses[need.facts->space_id()].add(part.turn, need.files, space, need.lasts);
    }
  }
  for (const auto& [id, step] : steps) {
    // A search asks for loads that it may not get, so a test's own need counts only if it fits.
    FileSystemUse& use = uses[id];
    const std::string own_files = fmt::format("test {}", part.number);
    const Space before = use.take(part.turn, own_files);
    const Space needed = use.in_use(part.turn) + step.own;
    use.add(part.turn, own_files, before, false);
    refuse_shortage(session, step, needed, sized_by);
    use.add(part.turn, own_files, step.own, false);
  }
}

}  // namespace lockstep
