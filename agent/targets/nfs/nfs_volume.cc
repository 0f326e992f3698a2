#include "agent/targets/nfs/nfs_volume.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <nfsc/libnfs.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <optional>
#include <thread>

#include "agent/core/shared_headway.h"
#include "agent/core/workload.h"
#include "agent/probes/memory.h"
#include "agent/targets/nfs/nfs_engine.h"
#include "agent/targets/nfs/nfs_metadata.h"
#include "agent/targets/volume/occupancy.h"
#include "agent/targets/volume/witness.h"
#include "common/scratch_names.h"

namespace lockstep {
namespace {

// "/name", for a name that Lockstep could have given.
std::string own_nfs_entry(const std::string& name, std::string_view prefix) {
  require_plain_name(name);
  // A file that clearing up would not know must never be made.
  if (prefix == kOwnPrefix ? !is_own_name(name) : !name.starts_with(prefix)) {
    throw bad_input(fmt::format("'{}' is not a name that Lockstep gives to what it makes", name));
  }
  return "/" + name;
}

// Never follows a link. Nothing where there is no such entry.
std::optional<nfs_stat_64> examine_nfs_entry(NfsConnection& nfs, const std::string& path) {
  nfs_stat_64 found{};
  const NfsConnection::Take take = [&](int, void* data) {
    found = *static_cast<nfs_stat_64*>(data);
  };
  const int status = nfs.call_taking(take, nfs_lstat64_async, path.c_str());
  if (status == -ENOENT || status == -ENOTDIR) return std::nullopt;
  nfs.check(status, "examine", path);
  return found;
}

bool nfs_entry_is(NfsConnection& nfs, const std::string& path, mode_t type) {
  const auto found = examine_nfs_entry(nfs, path);
  return found && (found->nfs_mode & S_IFMT) == type;
}

std::string require_nfs_scratch(NfsConnection& nfs, const std::string& name) {
  if (has_nfs_scratch(nfs, name)) return "/" + name;
  throw bad_input(fmt::format(
      "{} is gone, or is not a directory that Lockstep made; move it away or use another name",
      nfs.name_of("/" + name)));
}

// Another host may have removed it first, and a directory may hold a user's files.
void check_nfs_removal(const NfsConnection& nfs, int status, const std::string& path) {
  if (status != -ENOENT && status != -ENOTEMPTY && status != -EEXIST) {
    nfs.check(status, "remove", path);
  }
}

// The ping has a connection and counts of its own, since its answer is no headway of ours.
void watch_nfs_server(RunContext& context, const std::string& target, const NfsUrl& url,
                      const NfsTraffic& traffic) {
  const auto ping = [url] {
    try {
      NfsTraffic apart;
      const NfsConnection connection(url, apart);
      return true;
    } catch (const std::exception&) {
      return false;
    }
  };
  context.state<SharedHeadway>().watch(
      target, {.activity = [] { return uint64_t{0}; },
               .written_bytes = [&traffic] { return traffic.written_bytes.load(); },
               .ping = ping});
}

// A connection for markers, with counts of its own, since they are no part of any figure.
struct MarkerConnection {
  NfsUrl url;
  std::mutex mutex;
  NfsTraffic apart;
  std::optional<NfsConnection> nfs;
};

// By target. Only the thread of a query uses it.
struct MarkerConnections {
  std::map<std::string, std::shared_ptr<MarkerConnection>> by_target;
};

class NfsMarker final : public Marker {
 public:
  NfsMarker(const NfsUrl& url, const std::string& scratch, RunContext& context)
      : path_("/" + scratch + "/" + kScratchMarker) {
    auto& shared = context.state<MarkerConnections>().by_target[url.text()];
    if (!shared) (shared = std::make_shared<MarkerConnection>())->url = url;
    connection_ = shared;
  }

  Occupancy read() override {
    const std::scoped_lock lock(connection_->mutex);
    return static_cast<Occupancy>(length());
  }
  void write(Occupancy occupancy) override {
    const std::scoped_lock lock(connection_->mutex);
    length();
    nfs().check(nfs().call(nfs_truncate_async, path_.c_str(), static_cast<uint64_t>(occupancy)),
                "write", path_);
  }

 private:
  NfsConnection& nfs() {
    if (!connection_->nfs) connection_->nfs.emplace(connection_->url, connection_->apart);
    return *connection_->nfs;
  }

  uint64_t length() {
    const auto found = examine_nfs_entry(nfs(), path_);
    if (found && S_ISREG(found->nfs_mode) && found->nfs_nlink <= 1 &&
        found->nfs_size <= static_cast<uint64_t>(Occupancy::kAsked)) {
      return found->nfs_size;
    }
    throw bad_input(nfs().name_of(path_) + " is not a marker that Lockstep made; move it away");
  }

  std::string path_;
  std::shared_ptr<MarkerConnection> connection_;
};

}  // namespace

bool has_nfs_scratch(NfsConnection& nfs, const std::string& name) {
  const std::string path = own_nfs_entry(name, kScratchPrefix);
  return nfs_entry_is(nfs, path, S_IFDIR) &&
         nfs_entry_is(nfs, path + "/" + kScratchMarker, S_IFREG);
}

NfsVolume::NfsVolume(const std::string& target, RunContext& context)
    : context_(context),
      target_(target),
      url_(context.permissions().reach(target)),
      traffic_(context.state<NfsTraffic>()) {
  context.watch_headway("libnfs", [&traffic = traffic_] { return traffic.arrivals.load(); });
  watch_nfs_server(context, target, url_, traffic_);
}

std::unique_ptr<NfsConnection> NfsVolume::connect() const {
  return std::make_unique<NfsConnection>(url_, traffic_);
}

pb::TargetFacts NfsVolume::inspect() {
  const auto nfs = connect();
  struct statvfs space{};
  const NfsConnection::Take take = [&](int, void* data) {
    space = *static_cast<struct statvfs*>(data);
  };
  nfs->check(nfs->call_taking(take, nfs_statvfs_async, "/"), "examine", "");
  pb::TargetFacts facts;
  facts.set_file_system("libnfs");
  facts.set_available_bytes(space.f_blocks == 0 ? UINT64_MAX : space.f_bavail * space.f_frsize);
  if (space.f_files > 0) facts.set_available_inodes(space.f_favail);
  facts.set_available_memory_bytes(available_memory_bytes());
  facts.set_space_id(nfs->name_of(""));
  return facts;
}

void NfsVolume::make_scratch(const std::string& name, bool keep) {
  const std::string path = own_nfs_entry(name, kScratchPrefix);
  const auto nfs = connect();
  const int status = nfs->at_most_once([&] { return nfs->call(nfs_mkdir_async, path.c_str()); });
  if (status == -EEXIST && keep) {
    // Another agent may have just made it, and not yet its marker.
    const Instant deadline = monotonic_now() + 2s;
    while (!has_nfs_scratch(*nfs, name) && monotonic_now() < deadline) {
      std::this_thread::sleep_for(5ms);
    }
    require_nfs_scratch(*nfs, name);
    hold(name);
    return;
  }
  if (status < 0) throw nfs->error(status, "create", path).as_bad_input();
  try {
    nfs->across_outages(
        [&] { nfs->call(nfs_close_async, nfs->create(path + "/" + kScratchMarker, O_WRONLY)); });
  } catch (const Error& error) {
    nfs->call(nfs_rmdir_async, path.c_str());
    throw error.as_bad_input();
  }
  hold(name);
}

void NfsVolume::hold(const std::string& name) {
  context_.state<MarkerKeeper>().hold(target_ + "/" + name,
                                      std::make_shared<NfsMarker>(url_, name, context_),
                                      Occupancy::kRemoteRun);
}

void NfsVolume::leave_scratch(const std::string& name) {
  context_.state<MarkerKeeper>().release(target_ + "/" + name);
}

bool NfsVolume::remove_own_entries(NfsConnection& nfs, const std::string& directory) {
  bool all_ours = true;
  for (const NfsEntry& entry : list_nfs_directory(nfs, directory)) {
    if (!is_own_name(entry.name)) {
      if (entry.name != kScratchMarker) all_ours = false;
      continue;
    }
    const std::string path = directory + own_nfs_entry(entry.name, kOwnPrefix);
    if (S_ISDIR(entry.mode)) {
      if (!remove_own_entries(nfs, path)) all_ours = false;
      check_nfs_removal(nfs, nfs.call(nfs_rmdir_async, path.c_str()), path);
    } else if (S_ISREG(entry.mode)) {
      check_nfs_removal(nfs, nfs.call(nfs_unlink_async, path.c_str()), path);
    } else if ((entry.mode & S_IFMT) != 0) {
      // An entry with no type is one that another host has just removed.
      all_ours = false;
    }
    context_.show_life();
  }
  return all_ours;
}

bool NfsVolume::remove_directory(NfsConnection& nfs, const std::string& name) {
  const std::string path = "/" + name;
  if (!remove_own_entries(nfs, path)) return false;
  const std::string marker = path + "/" + kScratchMarker;
  check_nfs_removal(nfs, nfs.call(nfs_unlink_async, marker.c_str()), marker);
  check_nfs_removal(nfs, nfs.call(nfs_rmdir_async, path.c_str()), path);
  return true;
}

void NfsVolume::remove_scratch(const std::string& name) {
  const auto nfs = connect();
  leave_scratch(name);
  if (has_nfs_scratch(*nfs, name)) remove_directory(*nfs, name);
}

pb::Cleaned NfsVolume::clean(const std::string& only) {
  const auto nfs = connect();
  std::vector<std::string> names;
  std::vector<std::unique_ptr<Marker>> markers;
  for (const NfsEntry& entry : list_nfs_directory(*nfs, "/")) {
    const bool is_wanted =
        only.empty() ? entry.name.starts_with(kScratchPrefix) : entry.name == only;
    if (!is_wanted || !has_nfs_scratch(*nfs, entry.name)) continue;
    names.push_back(entry.name);
    markers.push_back(std::make_unique<NfsMarker>(url_, entry.name, context_));
  }
  const std::vector<bool> in_use = ask_markers(markers, context_);
  pb::Cleaned cleaned;
  for (size_t place = 0; place < names.size(); ++place) {
    *(in_use[place]                          ? cleaned.add_in_use()
      : remove_directory(*nfs, names[place]) ? cleaned.add_removed()
                                             : cleaned.add_shared_with_user()) = names[place];
  }
  return cleaned;
}

std::unique_ptr<Engine> NfsVolume::open(const FileRequest& request) {
  context_.state<SharedHeadway>().expect(target_, request.buffers.size(),
                                         request.job.engine().direct());
  auto nfs = connect();
  const std::string path = require_nfs_scratch(*nfs, request.file.scratch()) +
                           own_nfs_entry(request.file.name(), kOwnPrefix);
  const auto old = examine_nfs_entry(*nfs, path);
  if (old && (!S_ISREG(old->nfs_mode) || old->nfs_nlink > 1)) {
    throw bad_input(
        fmt::format("{} is not a file that Lockstep made; move it away", nfs->name_of(path)));
  }
  if (old && request.fresh) {
    check_nfs_removal(*nfs, nfs->call(nfs_unlink_async, path.c_str()), path);
  }
  FileRequest resolved = request;
  resolved.fresh = request.writable && (request.fresh || !old);
  return make_nfs_engine(std::move(nfs), path, resolved);
}

std::unique_ptr<Metadata> NfsVolume::open_metadata(const std::string& scratch,
                                                   const std::string& directory) {
  auto nfs = connect();
  const std::string path =
      require_nfs_scratch(*nfs, scratch) + own_nfs_entry(directory, kOwnPrefix);
  const int status = nfs->call(nfs_mkdir_async, path.c_str());
  if (status != -EEXIST || !nfs_entry_is(*nfs, path, S_IFDIR)) nfs->check(status, "create", path);
  return (url_.version == 3 ? make_nfs3_metadata : make_nfs4_metadata)(std::move(nfs), path);
}

std::vector<pb::Counter> NfsVolume::read_counters() {
  const auto counter = [](const char* name, uint64_t value) {
    return make_counter(name, static_cast<double>(value), process_scope());
  };
  std::vector<pb::Counter> counters = {counter("server_read_bytes", traffic_.read_bytes),
                                       counter("server_written_bytes", traffic_.written_bytes),
                                       counter("rpc_read_calls", traffic_.reads),
                                       counter("rpc_write_calls", traffic_.writes),
                                       counter("rpc_commit_calls", traffic_.commits),
                                       counter("rpc_reconnects", traffic_.reconnects),
                                       counter("rpc_delays", traffic_.delays),
                                       counter("resent_bytes", traffic_.resent_bytes),
                                       counter("outage_ns", traffic_.outage_ns)};
  add_link_counters(counters, context_, target_);
  return counters;
}

}  // namespace lockstep
