#include "controller/families/files/files_preflight.h"

#include <fmt/format.h>

#include <cmath>
#include <limits>

#include "controller/families/files/stockroom.h"
#include "controller/storage/clients.h"

namespace lockstep {
namespace {

constexpr double kStoredPageBytes = 4 * kKiB;
// Of the free space, for writes that end by the clock.
constexpr double kTimedShareOfRoom = 0.8;

double directories_per_file(const FilesSetup& setup) {
  if (setup.settings.text("directory") == "shared") return 0;
  return 1 / static_cast<double>(setup.settings.number("per-directory"));
}

double space_per_file(const FilesSetup& setup) {
  constexpr double kEntryBytes = 64;
  double bytes = 0;
  double weights = 0;
  for (const pb::WeightedSize& size : setup.sizes) {
    bytes += std::ceil(static_cast<double>(size.bytes()) / kStoredPageBytes) * size.weight();
    weights += size.weight();
  }
  return (((bytes / weights) + directories_per_file(setup)) * kStoredPageBytes) + kEntryBytes;
}

// Counting all workers that share a file system.
double inodes_per_worker(const FilesSetup& setup) {
  std::map<std::string, double> workers;
  for (const auto& [host, facts] : setup.targets.facts)
    workers[facts.space_id()] += static_cast<double>(setup.clients[host].threads);
  double least = std::numeric_limits<double>::infinity();
  for (const auto& [host, facts] : setup.targets.facts) {
    if (!facts.has_available_inodes()) continue;
    least =
        std::min(least, static_cast<double>(facts.available_inodes()) / workers[facts.space_id()]);
  }
  return least;
}

void fit_the_files(Session& session, FilesSetup& setup) {
  // A worker's directories, and the scratch directory with its marker and label.
  constexpr double kOwnInodes = 5;
  const Settings& settings = setup.settings;
  const auto kept = static_cast<double>(kept_files_per_worker(session, setup));
  if (kept > 0 && setup.tests[0] != pb::TreeJob::WRITE) return;
  const double room = room_per_worker(setup.targets, setup.clients);
  const double inodes = inodes_per_worker(setup);
  const double by_space = kept + (room / space_per_file(setup));
  const double by_inodes = kept + ((inodes - kOwnInodes) / (1 + directories_per_file(setup)));
  const auto within = [&](uint64_t files, double share) {
    const double fitting = std::max(std::min(by_space, by_inodes) * share, 1.0);
    return static_cast<uint64_t>(std::min(static_cast<double>(files), fitting));
  };
  if (settings.has("fit") || (!settings.given("files") && setup.writes_for_a_time())) {
    const double share = settings.has("fit") ? settings.percent("fit") / 100 : kTimedShareOfRoom;
    setup.most_files = within(setup.most_files, share);
    const uint64_t asked = std::exchange(setup.files, within(setup.files, share));
    if (setup.files < asked && setup.params.values().contains("files")) {
      setup.params.set("files", setup.files);
      session.note(fmt::format("To fit the free space, each worker has {} in place of {}.",
                               counted(setup.files, "file"), asked));
    }
  }
  const double more = std::max(static_cast<double>(setup.files) - kept, 0.0);
  require_space(
      session,
      needs_of_workers(setup.targets, setup.clients, settings, more * space_per_file(setup),
                       std::ceil(more * (1 + directories_per_file(setup))) + 1),
      "--files, --size or --threads");
}

// Hosts share a tree out if they know it by one path, on a server or on one machine.
std::map<size_t, pb::ScanTree> deal_the_tree(Session& session, const FilesSetup& setup) {
  std::map<std::pair<std::string, std::string>, std::vector<size_t>> sharers;
  for (const auto& [host, facts] : setup.targets.facts) {
    const auto mount = setup.targets.mounts.facts.find(host);
    const bool remote = mount != setup.targets.mounts.facts.end() && mount->second.network() &&
                        !setup.settings.flag("mixed-targets");
    sharers[{remote ? "" : facts.space_id(), setup.clients[host].target}].push_back(host);
  }
  if (sharers.size() > 1) {
    session.note(fmt::format("The hosts have {} trees between them, and each is read whole.",
                             sharers.size()));
  }
  std::map<size_t, pb::ScanTree> queries;
  for (const auto& [place, hosts] : sharers) {
    for (size_t part = 0; part < hosts.size(); ++part) {
      pb::ScanTree& query = queries[hosts[part]];
      query.set_target(place.second);
      query.set_parts(hosts.size());
      query.set_part(part);
    }
  }
  return queries;
}

void scan_the_tree(Session& session, FilesSetup& setup) {
  const std::map<size_t, pb::ScanTree> queries = deal_the_tree(session, setup);
  double files = 0;
  double bytes = 0;
  bool any_readable = false;
  for (const auto& [host, answer] : session.ask("listing the files", assignments_of(queries))) {
    const auto found = unpack<pb::TreeFound>(answer);
    setup.skips.set_special(setup.skips.special() + found.skips().special());
    setup.skips.set_unreadable(setup.skips.unreadable() + found.skips().unreadable());
    setup.skips.set_gone(setup.skips.gone() + found.skips().gone());
    if (found.files() > 0) setup.parts[host] = {queries.at(host), found.files()};
    files += static_cast<double>(found.files());
    if (found.sampled_files() == 0) continue;
    any_readable = true;
    bytes += static_cast<double>(found.files()) * static_cast<double>(found.sampled_bytes()) /
             static_cast<double>(found.sampled_files());
  }
  const std::string& target = setup.clients[0].target;
  if (!any_readable && files + static_cast<double>(setup.skips.unreadable()) > 0) {
    throw bad_input(fmt::format(
        "no file in {} can be read; run the agents as a user who may read them", target));
  }
  if (bytes == 0) {
    throw bad_input(fmt::format(
        "{} {}; give a tree with data in it, or drop --existing to have files made", target,
        files > 0 ? "holds only empty files" : "is empty: it holds no regular files to read"));
  }
  setup.mean_bytes = bytes / files;
}

}  // namespace

double space_per_worker(const FilesSetup& setup) {
  return setup.existing() ? 0 : space_per_file(setup) * static_cast<double>(setup.files);
}

void check_files_step(Session& session, FilesSetup& setup) {
  setup.targets = survey_targets(session, setup.clients, setup.settings);
  if (setup.targets.facts.empty()) return;
  if (setup.targets.foreign_bytes) {
    throw bad_input(fmt::format("{} is not a directory; give one, or read it with 'lockstep disk'",
                                setup.clients[0].target));
  }
  setup.existing() ? scan_the_tree(session, setup) : fit_the_files(session, setup);
}

}  // namespace lockstep
