#include "agent/targets/volume/occupancy.h"

#include <algorithm>
#include <thread>

#include "common/error.h"

namespace lockstep {
namespace {

constexpr Nanos kAnswerEvery = 5s;
// As long as a controller usually waits for a silent host.
constexpr Nanos kPatienceForAnswer = 30s;

// Returns whether it worked.
bool try_on_marker(const std::function<void()>& action) {
  try {
    action();
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

Occupancy occupancy_of_marker(const std::string& name, std::optional<uint64_t> length) {
  if (!length || *length > static_cast<uint64_t>(Occupancy::kAsked))
    throw bad_input(name + " is not a marker that Lockstep made; move it away");
  return static_cast<Occupancy>(*length);
}

void MarkerKeeper::hold(const std::string& path, std::shared_ptr<Marker> marker, Occupancy own) {
  try_on_marker([&] { marker->write(own); });
  const auto held = std::make_shared<Held>();
  held->marker = std::move(marker);
  held->own = own;
  std::call_once(started_,
                 [this] { std::thread(answer_for_ever, std::weak_ptr(shared_)).detach(); });
  const std::scoped_lock lock(shared_->mutex);
  shared_->by_path[path] = held;
}

void MarkerKeeper::release(const std::string& path) {
  std::unique_lock lock(shared_->mutex);
  const auto entry = shared_->by_path.extract(path);
  lock.unlock();
  if (!entry) return;
  Held& held = *entry.mapped();
  const std::scoped_lock answering(held.mutex);
  try_on_marker([&] { held.marker->write(Occupancy::kNobody); });
  held.marker.reset();
}

void MarkerKeeper::answer_for_ever(const std::weak_ptr<Shared>& owner) {
  while (true) {
    std::this_thread::sleep_for(kAnswerEvery);
    const std::shared_ptr<Shared> shared = owner.lock();
    if (!shared) return;
    std::unique_lock lock(shared->mutex);
    const auto all = shared->by_path;
    lock.unlock();
    for (const auto& entry : all) {
      Held& held = *entry.second;
      const std::scoped_lock answering(held.mutex);
      // Hosts that share a directory may differ in their own values, and must not take turns.
      try_on_marker([&] {
        const Occupancy found = held.marker ? held.marker->read() : held.own;
        if (found == Occupancy::kAsked || found == Occupancy::kNobody) held.marker->write(held.own);
      });
    }
  }
}

std::vector<bool> ask_markers(const std::vector<std::unique_ptr<Marker>>& markers,
                              RunContext& context) {
  std::vector<bool> answered(markers.size());
  std::vector<size_t> asked;
  for (size_t place = 0; place < markers.size(); ++place) {
    if (markers[place]->read() == Occupancy::kNobody) continue;
    markers[place]->write(Occupancy::kAsked);
    asked.push_back(place);
    context.show_life();
  }
  // Counted, not timed: while the server keeps us waiting, it keeps the holders waiting too.
  constexpr Nanos kPause = 200ms;
  for (auto rounds = kPatienceForAnswer / kPause; rounds > 0 && !asked.empty(); --rounds) {
    std::this_thread::sleep_for(kPause);
    std::erase_if(asked, [&](size_t place) {
      context.show_life();
      Occupancy found = Occupancy::kAsked;
      // A marker that has gone is one that its run is removing.
      const bool is_there = try_on_marker([&] { found = markers[place]->read(); });
      return answered[place] = !is_there || found != Occupancy::kAsked;
    });
  }
  return answered;
}

}  // namespace lockstep
