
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
#include "agent/targets/nfs/connection.h"
#include "agent/targets/nfs/nfs_engine.h"
#include "agent/targets/nfs/nfs_tree.h"
#include "agent/targets/volume/client_settings.h"
#include "agent/targets/volume/occupancy.h"
#include "agent/targets/volume/volume.h"
#include "agent/targets/volume/witness.h"
#include "common/scratch_names.h"
#include "common/text.h"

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

bool has_nfs_scratch(NfsConnection& nfs, const std::string& name) {
  const std::string path = own_nfs_entry(name, kScratchPrefix);
  return nfs_entry_is(nfs, path, S_IFDIR) &&
         nfs_entry_is(nfs, path + "/" + kScratchMarker, S_IFREG);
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
void watch_nfs_server(RunContext& context, const std::string& target, const Target& url,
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
  Target url;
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
  NfsMarker(const Target& url, const std::string& scratch, RunContext& context)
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
    const bool is_plain = found && S_ISREG(found->nfs_mode) && found->nfs_nlink <= 1;
    return static_cast<uint64_t>(occupancy_of_marker(
        nfs().name_of(path_), is_plain ? std::optional(found->nfs_size) : std::nullopt));
  }

  std::string path_;
  std::shared_ptr<MarkerConnection> connection_;
};

// An nfs:// target: the agent is the NFS client, with no mount and no cache. Its scratch
// directories follow the rules in agent/targets/mounted/scratch.h.
class NfsVolume final : public Volume {
 public:
  NfsVolume(const std::string& target, RunContext& context);

  pb::TargetFacts inspect() override;
  void make_scratch(const std::string& name, bool keep) override;
  bool remove_scratch(const std::string& name) override;
  void leave_scratch(const std::string& name) override;
  std::vector<FoundScratch> list_scratches(const std::string& only) override;
  bool shows_scratch(const std::string& name) override;
  std::unique_ptr<Tree> open_tree(const std::string& scratch, bool direct) override;
  std::unique_ptr<Engine> open(const FileRequest& request) override;
  std::vector<pb::Counter> read_counters() override;
  Gauges gauges() override;

 private:
  pb::MountFacts describe_mount();
  std::unique_ptr<NfsConnection> connect() const;
  // For queries, which are served by one thread.
  NfsConnection& own_connection();
  void hold(const std::string& name);
  // Returns whether it holds nothing of a user's.
  bool remove_own_entries(NfsConnection& nfs, const std::string& directory);

  RunContext& context_;
  const std::string target_;
  Target url_;
  NfsTraffic& traffic_;
  std::unique_ptr<NfsConnection> own_;
};

}  // namespace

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

NfsConnection& NfsVolume::own_connection() {
  if (!own_) own_ = connect();
  return *own_;
}

pb::MountFacts NfsVolume::describe_mount() {
  const NfsConnection& nfs = own_connection();
  pb::MountFacts facts;
  facts.set_network(true);
  facts.set_source(printable(nfs.name_of("")));
  facts.set_path_on_server(url_.path);
  add_client_settings(facts,
                      {{"nfs.server", url_.server},
                       {"nfs.export", url_.path},
                       {"nfs.version", std::to_string(url_.option("version"))},
                       {"nfs.transport", "tcp"},
                       {"nfs.rsize", std::to_string(nfs.read_limit())},
                       {"nfs.wsize", std::to_string(nfs.write_limit())}},
                      nfs_get_fd(nfs.get()));
  return facts;
}

pb::TargetFacts NfsVolume::inspect() {
  NfsConnection* nfs = &own_connection();
  struct statvfs space{};
  const NfsConnection::Take take = [&](int, void* data) {
    space = *static_cast<struct statvfs*>(data);
  };
  nfs->check(nfs->call_taking(take, nfs_statvfs_async, "/"), "examine", "");
  pb::TargetFacts facts;
  *facts.mutable_mount() = describe_mount();
  facts.set_file_system(std::string(url_.kind->client));
  facts.set_available_bytes(space.f_blocks == 0 ? UINT64_MAX : space.f_bavail * space.f_frsize);
  if (space.f_files > 0) facts.set_available_inodes(space.f_favail);
  facts.set_available_memory_bytes(available_memory_bytes());
  facts.set_space_id(nfs->name_of(""));
  facts.set_has_hidden_cache(true);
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

bool NfsVolume::remove_scratch(const std::string& name) {
  NfsConnection& nfs = own_connection();
  leave_scratch(name);
  if (!has_nfs_scratch(nfs, name)) return true;
  const std::string path = "/" + name;
  if (!remove_own_entries(nfs, path)) return false;
  const std::string marker = path + "/" + kScratchMarker;
  check_nfs_removal(nfs, nfs.call(nfs_unlink_async, marker.c_str()), marker);
  check_nfs_removal(nfs, nfs.call(nfs_rmdir_async, path.c_str()), path);
  return true;
}

bool NfsVolume::shows_scratch(const std::string& name) {
  return has_nfs_scratch(own_connection(), name);
}

std::vector<FoundScratch> NfsVolume::list_scratches(const std::string& only) {
  std::vector<FoundScratch> found;
  for (const NfsEntry& entry : list_nfs_directory(own_connection(), "/")) {
    const bool is_wanted =
        only.empty() ? entry.name.starts_with(kScratchPrefix) : entry.name == only;
    if (!is_wanted || !shows_scratch(entry.name)) continue;
    found.push_back({entry.name, false, std::make_unique<NfsMarker>(url_, entry.name, context_)});
  }
  return found;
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

std::unique_ptr<Tree> NfsVolume::open_tree(const std::string& scratch, bool /*direct*/) {
  const auto make = url_.option("version") == 3 ? make_nfs3_tree : make_nfs4_tree;
  auto nfs = connect();
  if (!scratch.empty()) {
    const std::string root = require_nfs_scratch(*nfs, scratch);
    return make(std::move(nfs), root, {});
  }
  const auto reach = [make, url = url_, target = target_, &permissions = context_.permissions(),
                      &traffic = traffic_](const std::string& directory) -> std::unique_ptr<Tree> {
    Target outside = url;
    outside.path = directory;
    if (!permissions.may_follow(target, outside)) return nullptr;
    try {
      return make(std::make_unique<NfsConnection>(outside, traffic), "", {});
    } catch (const Error&) {
      // The server does not export it.
      return nullptr;
    }
  };
  return make(std::move(nfs), "", reach);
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

Gauges NfsVolume::gauges() {
  Gauges gauges = path_gauges(context_, target_);
  gauges.emplace_back([&calls = traffic_.awaited_calls]() -> Reading {
    return [&calls, before = calls.load()](double /*seconds*/, Signals& signals) {
      signals["awaited_calls"] = static_cast<double>(calls - before);
    };
  });
  return gauges;
}

std::unique_ptr<Volume> open_nfs_volume(const std::string& target, RunContext& context) {
  return std::make_unique<NfsVolume>(target, context);
}

}  // namespace lockstep
