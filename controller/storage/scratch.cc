#include "controller/storage/scratch.h"
#include <fmt/format.h>
#include "common/random.h"
#include "common/scratch_names.h"
#include "proto/target.pb.h"

namespace lockstep {

std::string kept_directory(const std::string& name) {
  if (name.size() > 200 || name.find('/') != std::string::npos || printable(name) != name) {
    throw bad_input("--keep takes a short name with no slash, such as 'baseline'");
  }
  return std::string(kScratchPrefix) + name;
}

Scratch::Scratch(Session& session, const Setup& setup, bool shared)
    : session_(session),
      setup_(setup),
      shared_(shared),
      kept_name_(setup.settings.given("keep") ? setup.settings.text("keep") : "") {}

// A directory for each host, so that agents under different users never share one.
std::string Scratch::of(size_t host) const {
  if (is_kept()) return kept_directory(kept_name_);
  return fmt::format("{}{}-{}", kScratchPrefix, token_, shared_ ? 1 : host + 1);
}

std::set<std::string> Scratch::names() const {
  std::set<std::string> names;
  for (const Client& client : setup_.clients) names.insert(of(client.host));
  return names;
}

HostTargets Scratch::owners() const {
  HostTargets owners;
  const std::vector<size_t> live = session_.live_hosts();
  for (const Client& client : setup_.clients) {
    if (std::ranges::binary_search(live, client.host) && (owners.empty() || !shared_))
      owners[client.host] = client.target;
  }
  return owners;
}

void Scratch::make() {
  if (std::exchange(made_, true)) return;
  // A name that was never used can be in no client's cache of missing names.
  token_ = random_hex(12);
  session_.ask("making directories",
               queries_about<pb::MakeScratch>(owners(), [&](size_t host, pb::MakeScratch& query) {
                 query.set_name(of(host));
                 query.set_keep(is_kept());
               }));
}

void Scratch::release(bool holds_files) {
  if (!std::exchange(made_, false)) return;
  if (is_kept()) {
    session_.note(fmt::format("{} in {}; 'lockstep clean {} --only {}' removes them.",
                              holds_files ? "The files are kept" : "Empty directories are left",
                              path(), setup_.clients[0].target, kept_name_));
    return;
  }
  const auto name = [&](size_t host, pb::RemoveScratch& query) { query.set_name(of(host)); };
  session_.ask("removing files", queries_about<pb::RemoveScratch>(owners(), name));
}

void Scratch::renew() {
  if (!is_kept()) release();
  make();
}

}  // namespace lockstep
