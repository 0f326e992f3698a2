#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "controller/store/archive.h"
#include "controller/store/database.h"
#include "controller/store/history.h"

namespace lockstep {

// A history's files, and the database beside them that indexes them. The files are the truth: the
// index follows them, and is made again if it is lost. Threads may share one.
class Store final : public Archive {
 public:
  enum class Index : uint8_t {
    // For a user's history, with a rollback journal. Where the file system may be a network's,
    // whose locks may not reach other hosts, each host has its own.
    kOwn,
    // For a service: with a write-ahead log, unless the file system may be a network's.
    kServed,
    // For a history that this user may only read.
    kInMemory,
  };
  Store(History history, Index index);

  pb::RunList list(const pb::RunQuery& query) override;
  pb::Result get(const std::string& name) override;
  pb::FigureHistories figures(const pb::FigureQuery& query) override;
  std::string set_baseline(const std::string& name, const std::string& run, bool replace) override;

  // Indexes the files that are new or changed, and forgets those that have gone.
  void take_in();
  // Indexes one file now. The fields of `service_facts` are kept with it from then on.
  void index(const std::string& file, const pb::RunSummary& service_facts = {});
  // Lists a run whose result is yet to come. take_in() leaves it alone until index() is called.
  void announce(const std::string& file, const pb::RunSummary& summary);

  // For a run that has ended while the disk is full: it is listed and read from memory, as given
  // here, until it is let go. A null result leaves the file to be read.
  void hold_in_memory(const std::string& file, const pb::RunSummary& summary,
                      std::shared_ptr<const pb::Result> result);
  void let_go(const std::string& file);

  struct Entry {
    std::string file;
    pb::RunSummary summary;
  };
  Entry find(const std::string& name);
  // Deletes the runs that began before then, but for baselines and runs in the queue. Says how
  // many.
  size_t prune(std::chrono::system_clock::time_point before);

  const History& history() const { return history_; }
  Database& database() { return database_; }

 private:
  void put(const std::string& file, const std::string& stamp, const pb::RunSummary& summary,
           const pb::Result& result);

  struct HeldRun {
    pb::RunSummary summary;
    std::shared_ptr<const pb::Result> result;
  };
  // From a row of a file and its summary.
  Entry entry_in(const Database::Row& row);

  History history_;
  Database database_;
  std::mutex held_mutex_;
  std::map<std::string, HeldRun> held_;
};

}  // namespace lockstep
