#include "controller/storage/overwrite.h"

#include <algorithm>
#include <filesystem>

#include "common/grants.h"
#include "common/text.h"
#include "controller/fleet/fleet.h"
#include "proto/overwrite.pb.h"

namespace lockstep {
namespace {

std::vector<std::string> overwritable_paths(const Settings& settings) {
  std::vector<std::string> paths;
  if (!settings.has("overwrite")) return paths;
  // A TARGET's own name may hold a comma.
  const std::string all = settings.text("overwrite");
  const bool is_target = std::ranges::count(settings.arguments, all) > 0;
  for (const std::string& path : is_target ? std::vector{all} : split(all, ',')) {
    if (path.empty()) throw bad_input("--overwrite has an empty name in its list; leave it out");
    paths.push_back(std::filesystem::absolute(path));
  }
  return paths;
}

}  // namespace

bool may_overwrite(const Settings& settings, const std::string& path) {
  using Path = std::filesystem::path;
  return std::ranges::any_of(overwritable_paths(settings), [&](const std::string& named) {
    return Path(named).lexically_normal() == Path(path).lexically_normal();
  });
}

void grant_overwriting(const Settings& settings, FleetSpec& fleet) {
  for (const std::string& path : overwritable_paths(settings)) {
    fleet.allowed.push_back(kOverwriteGrant + path);
  }
}

void check_overwrite(Session& session, const HostTargets& paths) {
  std::map<size_t, pb::CheckOverwrite> queries;
  for (const auto& [host, path] : paths) queries[host].set_path(path);
  if (!queries.empty()) session.ask("checking what would be overwritten", assignments_of(queries));
}

}  // namespace lockstep
