#include "agent/targets/nfs_queries.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include "agent/probes/backing.h"
#include "agent/probes/mountstats.h"
#include "agent/targets/eviction.h"
#include "agent/targets/mounted/directory.h"
#include "agent/targets/mounted/remount.h"
#include "agent/targets/nfs/client_settings.h"
#include "agent/targets/nfs/nfs_volume.h"
#include "agent/targets/observer.h"
#include "agent/targets/path_probe.h"
#include "agent/targets/volume/witness.h"
#include "common/scratch_names.h"
#include "common/text.h"

namespace lockstep {
namespace {

using Sightings = pb::ScratchSightings;

pb::MountFacts inspect_mount(const pb::InspectMount& query, RunContext& context) {
  pb::MountFacts facts;
  ClientSettings settings;
  if (is_nfs_url(query.target())) {
    const auto connection = NfsVolume(query.target(), context).connect();
    facts.set_file_system("libnfs");
    facts.set_network(true);
    facts.set_source(printable(connection->name_of("")));
    settings = settings_of(*connection);
  } else {
    const Mount mount = mount_of(context.permissions().open(query.target(), O_PATH).get());
    facts.set_file_system(printable(mount.type));
    facts.set_network(lives_on_a_server(mount));
    facts.set_source(printable(mount.source));
    facts.set_mount_id(std::to_string(mount.id));
    if (is_nfs(mount)) settings = settings_of(mount);
  }
  for (const auto& [name, value] : settings) (*facts.mutable_settings())[name] = printable(value);
  if (settings.contains("nic.name")) watch_link(context, query.target(), settings["nic.name"]);
  return facts;
}

Sightings::Sighting look_in_mount(int target, const std::string& name) {
  require_plain_name(name);
  if (!name.starts_with(kScratchPrefix)) return Sightings::ABSENT;
  // An NFS client remembers that a name was absent until it sees the directory change.
  struct statx fresh{};
  ::statx(target, "", AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, STATX_MTIME | STATX_CTIME, &fresh);
  const Descriptor directory = open_subdirectory(target, name);
  if (directory && Descriptor(::openat(directory.get(), kScratchMarker,
                                       O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC))) {
    return Sightings::SEEN;
  }
  return errno == EACCES || errno == EPERM ? Sightings::FORBIDDEN : Sightings::ABSENT;
}

Sightings::Sighting look_in_export(NfsConnection& nfs, const std::string& name) {
  try {
    return has_nfs_scratch(nfs, name) ? Sightings::SEEN : Sightings::ABSENT;
  } catch (const Error& error) {
    if (error.error_number() != EACCES && error.error_number() != EPERM) throw;
    return Sightings::FORBIDDEN;
  }
}

Sightings find_scratch(const pb::FindScratch& query, RunContext& context) {
  const bool url = is_nfs_url(query.target());
  const auto nfs = url ? NfsVolume(query.target(), context).connect() : nullptr;
  const Descriptor place = url ? Descriptor() : context.permissions().open(query.target(), O_PATH);
  Sightings answer;
  for (const std::string& name : query.names()) {
    answer.add_sightings(url ? look_in_export(*nfs, name) : look_in_mount(place.get(), name));
    context.show_life();
  }
  return answer;
}

}  // namespace

Handlers nfs_handlers() {
  return {query_handler(inspect_mount),
          query_handler(find_scratch),
          query_handler(remount),
          query_handler(restore_mount),
          query_handler(evict_files),
          query_handler(probe_path),
          job_handler<pb::ObserveJob, Observer>()};
}

}  // namespace lockstep
