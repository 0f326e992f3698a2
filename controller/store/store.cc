#include "controller/store/store.h"

#include <fmt/format.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>
#include <set>
#include <unordered_map>

#include "common/error.h"
#include "common/text.h"
#include "common/this_host.h"
#include "common/units.h"
#include "controller/model/run_status.h"
#include "controller/store/digest.h"
#include "controller/store/figure_index.h"
#include "controller/store/labels.h"
#include "controller/store/read_result.h"
#include "controller/store/schema.h"

namespace lockstep {
namespace {

using Blob = Database::Blob;
using Row = Database::Row;

constexpr int64_t kUsualPage = 20;
// Another program waits for no more than this many files to be read.
constexpr size_t kFilesInOneTransaction = 200;

// A write-ahead log needs memory that all of its users share, which hosts do not.
bool is_on_local_disk(const std::string& path) {
  constexpr uint32_t kZfsMagic = 0x2fc12fc1;
  constexpr std::array<uint32_t, 7> kLocal = {
      EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC,       BTRFS_SUPER_MAGIC, F2FS_SUPER_MAGIC,
      TMPFS_MAGIC,      OVERLAYFS_SUPER_MAGIC, kZfsMagic};
  struct statfs facts = {};
  checked(::statfs(path.c_str(), &facts), "examine", path);
  return std::ranges::count(kLocal, static_cast<uint32_t>(facts.f_type)) > 0;
}

std::string database_path(const History& history, Store::Index index) {
  if (index == Store::Index::kInMemory) return ":memory:";
  history.make();
  const bool for_this_host = index == Store::Index::kOwn && !is_on_local_disk(history.directory());
  return history.directory() /
         (for_this_host ? "lockstep." + own_host_name() + ".db" : "lockstep.db");
}

// Changes whenever the file's content or permissions do.
std::string stamp_of(const std::string& path) {
  struct stat facts = {};
  if (::stat(path.c_str(), &facts) != 0) return "unknown";
  return std::to_string(facts.st_size) + ' ' + std::to_string(facts.st_ctim.tv_sec) + ' ' +
         std::to_string(facts.st_ctim.tv_nsec);
}

}  // namespace

Store::Store(History history, Index index)
    : history_(std::move(history)), database_(database_path(history_, index)) {
  if (index == Index::kServed) {
    database_.run(is_on_local_disk(history_.directory()) ? "PRAGMA journal_mode = WAL"
                                                         : "PRAGMA journal_mode = DELETE");
  }
  database_.run("PRAGMA synchronous = FULL");
  migrate_schema(database_, database_path(history_, index));
}

void Store::take_in() {
  std::unordered_map<std::string, std::string> stamps;
  database_.run("SELECT file, stamp FROM runs", {},
                [&](const Row& row) { stamps.emplace(row.text(0), row.text(1)); });
  const std::string folder = history_.path_of("");
  std::vector<std::string> changed;
  for (const std::string& file : history_.files()) {
    const auto known = stamps.extract(file);
    if (!known || (!known.mapped().empty() && known.mapped() != stamp_of(folder + file))) {
      changed.push_back(file);
    }
  }
  while (!changed.empty()) {
    database_.transact([&] {
      for (size_t done = 0; done < kFilesInOneTransaction && !changed.empty(); ++done) {
        index(changed.back());
        changed.pop_back();
      }
    });
  }
  std::erase_if(stamps, [](const auto& gone) { return gone.second.empty(); });
  if (stamps.empty()) return;
  database_.transact([&] {
    for (const auto& gone : stamps) database_.run("DELETE FROM runs WHERE file = ?", {gone.first});
  });
}

void Store::index(const std::string& file, const pb::RunSummary& service_facts) {
  std::string stamp = stamp_of(history_.path_of(file));
  pb::Result result;
  try {
    result = read_result(history_.path_of(file));
  } catch (const Error& error) {
    // It is tried again each time, since the cause may be a limit on memory and not the file.
    stamp = "unreadable";
    set_status(result, RunStatus::kUnreadable);
    result.add_errors()->set_message(printable(error.what()));
  }
  pb::RunSummary summary = summarise_run(result);
  summary.set_id(printable(History::id_of(file)));
  for (const std::string& bytes :
       database_.texts("SELECT summary FROM runs WHERE file = ?", {file})) {
    pb::RunSummary known;
    // A damaged entry is replaced below.
    if (!known.ParseFromString(bytes)) continue;
    summary.set_owner(known.owner());
    summary.set_schedule(known.schedule());
    if (known.has_exit_status()) summary.set_exit_status(known.exit_status());
  }
  summary.MergeFrom(service_facts);
  put(file, stamp, summary, result);
}

void Store::announce(const std::string& file, const pb::RunSummary& summary) {
  put(file, "", summary, {});
}

void Store::hold_in_memory(const std::string& file, const pb::RunSummary& summary,
                           std::shared_ptr<const pb::Result> result) {
  const std::scoped_lock lock(held_mutex_);
  held_[file] = {summary, std::move(result)};
}

void Store::let_go(const std::string& file) {
  const std::scoped_lock lock(held_mutex_);
  held_.erase(file);
}

Store::Entry Store::entry_in(const Row& row) {
  const std::scoped_lock lock(held_mutex_);
  const auto held = held_.find(row.text(0));
  return {row.text(0), held != held_.end() ? held->second.summary
                                           : database_.decode<pb::RunSummary>(row.text(1))};
}

void Store::put(const std::string& file, const std::string& stamp, const pb::RunSummary& summary,
                const pb::Result& result) {
  database_.transact([&] {
    database_.run("DELETE FROM runs WHERE file = ?", {file});
    database_.run(
        "INSERT INTO runs (file, id, stamp, started, words, summary) VALUES (?, ?, ?, ?, ?, ?)",
        {file, summary.id(), stamp, summary.started(), searchable_words(summary, result),
         Blob{summary.SerializeAsString()}});
    const int64_t run = database_.integer("SELECT last_insert_rowid()");
    for (const auto& [name, value] : summary.labels()) {
      database_.run("INSERT INTO labels VALUES (?, ?, ?)", {run, name, value});
    }
    index_figures(database_, run, summary, result);
  });
}

pb::RunList Store::list(const pb::RunQuery& query) {
  auto [condition, values] = condition_of(query.filter(), history_.baselines());
  const std::string from = " FROM runs WHERE " + condition;
  pb::RunList page;
  page.set_total(database_.integer("SELECT count(*)" + from, values));
  values.emplace_back(query.limit() == 0 ? kUsualPage : int64_t{query.limit()});
  values.emplace_back(int64_t{query.offset()});
  database_.run("SELECT file, summary" + from + " ORDER BY file DESC LIMIT ? OFFSET ?", values,
                [&](const Row& row) { *page.add_runs() = entry_in(row).summary; });
  for (const auto& [name, id] : history_.baselines()) {
    for (pb::RunSummary& run : *page.mutable_runs()) {
      if (run.id() == id) run.add_baselines(printable(name));
    }
  }
  return page;
}

Store::Entry Store::find(const std::string& name) {
  const auto baselines = history_.baselines();
  std::optional<Entry> found;
  const auto keep = [&](const Row& row) { found = entry_in(row); };
  if (const std::optional<uint64_t> back = runs_before_last(name)) {
    database_.run(
        "SELECT file, summary FROM runs WHERE NOT EXISTS "
        "(SELECT 1 FROM labels WHERE run = runs.number AND name = ?) "
        "ORDER BY file DESC LIMIT 1 OFFSET ?",
        {std::string(kStandingLabel), static_cast<int64_t>(*back)}, keep);
  } else {
    database_.run("SELECT file, summary FROM runs WHERE id = ? ORDER BY file",
                  {baselines.contains(name) ? baselines.at(name) : name}, keep);
  }
  if (!found) {
    throw Error(ExitStatus::kBadInput,
                fmt::format("there is no run '{}'; see 'lockstep runs'", name.substr(0, 60)),
                ENOENT);
  }
  for (const auto& [baseline, id] : baselines) {
    if (id == found->summary.id()) found->summary.add_baselines(printable(baseline));
  }
  return *found;
}

pb::Result Store::get(const std::string& name) {
  const Entry entry = find(name);
  {
    const std::scoped_lock lock(held_mutex_);
    const auto held = held_.find(entry.file);
    if (held != held_.end() && held->second.result) return *held->second.result;
  }
  const std::string path = history_.path_of(entry.file);
  if (std::error_code unknown; std::filesystem::exists(path, unknown) || unknown) {
    return read_result(path);
  }
  pb::Result awaited;
  awaited.set_format(1);
  awaited.set_run_id(entry.summary.id());
  awaited.set_status(entry.summary.status());
  *awaited.mutable_labels() = entry.summary.labels();
  return awaited;
}

pb::FigureHistories Store::figures(const pb::FigureQuery& query) {
  RunCondition runs = condition_of(query.filter(), history_.baselines());
  runs.sql += " AND file <= ?";
  runs.values.emplace_back(query.until().empty() ? "~" : find(query.until()).file);
  return find_figures(database_, query, runs,
                      query.like_run().empty() ? "" : find(query.like_run()).file);
}

std::string Store::set_baseline(const std::string& name, const std::string& run, bool replace) {
  std::string id;
  // So that no run is pruned as it becomes a baseline.
  database_.transact([&] {
    if (!run.empty()) {
      const pb::RunSummary summary = find(run).summary;
      if (!has_status(summary, RunStatus::kOk)) {
        throw bad_input(fmt::format("the run {} is {}; choose one whose status is ok", summary.id(),
                                    summary.status()));
      }
      id = summary.id();
    }
    if (database_.integer("SELECT count(*) FROM runs WHERE id = ?", {name}) > 0) {
      throw bad_input(name + " is a run's id; give the baseline's name first, and then the run");
    }
    const auto in_use = history_.baselines();
    if (!replace && !id.empty() && in_use.contains(name) && in_use.at(name) != id) {
      throw Error(ExitStatus::kBadInput,
                  fmt::format("the baseline {} is already the run {}; give another name, or add "
                              "--replace",
                              name, in_use.at(name)),
                  EEXIST);
    }
    history_.set_baseline(name, id);
  });
  return id;
}

size_t Store::prune(std::chrono::system_clock::time_point before) {
  size_t pruned = 0;
  database_.transact([&] {
    std::set<std::string> kept;
    for (const auto& [name, id] : history_.baselines()) kept.insert(id);
    for (const std::string& file : database_.texts("SELECT file FROM runs WHERE stamp != ''")) {
      if (History::time_of(file) >= before || kept.contains(History::id_of(file))) continue;
      const std::filesystem::path path = history_.path_of(file);
      std::filesystem::remove(std::filesystem::path(path).replace_extension("csv"));
      std::filesystem::remove(path);
      database_.run("DELETE FROM runs WHERE file = ?", {file});
      ++pruned;
    }
  });
  return pruned;
}

}  // namespace lockstep
