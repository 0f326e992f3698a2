#include "controller/service/site_fleet.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/files.h"
#include "common/text.h"
#include "controller/service/admission.h"
#include "controller/service/journal.h"

namespace lockstep {
namespace {

constexpr Nanos kHostsReadEvery = 10s;

}  // namespace

SiteFleet::SiteFleet(const Settings& site)
    : site_(site),
      fleet_(std::make_shared<FleetSpec>(fleet_of_site(site))),
      due_(monotonic_now() + kHostsReadEvery) {
  follow_host_file();
}

// The caller holds the mutex, here and in the next.
void SiteFleet::read_again() {
  due_ = monotonic_now() + kHostsReadEvery;
  try {
    fleet_ = std::make_shared<FleetSpec>(fleet_of_site(site_));
    error_.clear();
  } catch (const Error& error) {
    if (std::exchange(error_, printable(error.what())) != error_)
      log_event("keeping the hosts as they were: " + error_);
  }
}

void SiteFleet::follow_host_file() {
  if (!site_.has("hostfile")) return;
  std::string text;
  try {
    text = read_file(site_.text("hostfile"), 16 * kMiB);
  } catch (const Error&) {
    text.clear();
  }
  if (std::exchange(text_, text) == text) return;
  if (sound_copy_) read_again();
  if (!error_.empty()) return;
  Descriptor copy(checked(::memfd_create("hosts", MFD_CLOEXEC), "copy", "the host file"));
  write_all(copy.get(), text, "a copy of the host file");
  // Its number stays, since a run that is starting may be about to read it.
  if (sound_copy_) {
    checked(::dup3(copy.get(), sound_copy_.get(), O_CLOEXEC), "copy", "the host file");
  } else {
    sound_copy_ = std::move(copy);
  }
}

Settings SiteFleet::site() {
  const std::scoped_lock lock(mutex_);
  follow_host_file();
  Settings site = site_;
  if (!error_.empty() && sound_copy_)
    site.set("hostfile", fmt::format("/proc/{}/fd/{}", ::getpid(), sound_copy_.get()));
  return site;
}

std::shared_ptr<const FleetSpec> SiteFleet::recent() {
  const std::scoped_lock lock(mutex_);
  if (monotonic_now() < due_) return fleet_;
  follow_host_file();
  if (monotonic_now() >= due_) read_again();
  return fleet_;
}

std::string SiteFleet::error() {
  const std::scoped_lock lock(mutex_);
  return error_;
}

}  // namespace lockstep
