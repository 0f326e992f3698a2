#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "common/file_call.h"
#include "controller/trace/call_order.h"
#include "controller/trace/path_table.h"

namespace lockstep {

// What one copy of a job asks of the storage.
struct Footprint {
  // The most at one time.
  double bytes = 0;
  double inodes = 0;
  // Of the files that were there before it: what they hold, and how much of that it reads.
  double old_bytes = 0;
  double cold_bytes = 0;
  // Of what it writes, at least this much is flushed.
  double flushed_bytes = 0;
  // The largest of those old files: each one's path and its bytes.
  std::vector<std::pair<uint32_t, uint64_t>> old_files;
};

// The files of a trace, as its calls show them. It finds which must be there beforehand, and
// which calls must wait for which.
class FileModel {
 public:
  FileModel(PathTable& paths, CallOrder& order);

  // Gives the call as a replay makes it, with handles that are used again. One that the files do
  // not allow, since something untraced changed them, becomes a miss or a mark.
  FileCall apply(FileCall call);
  // At the end: the calls that make the old files. It completes the footprint.
  void build(const std::function<void(const FileCall&)>& emit);

  const Footprint& footprint() const { return footprint_; }
  uint64_t misfits() const { return misfits_; }
  uint32_t handles() const { return static_cast<uint32_t>(slots_.size()); }

 private:
  struct Inode;
  struct Entry {
    std::shared_ptr<Inode> inode;
    // Until a call shows whether something was there, this is its directory's old path.
    std::optional<uint32_t> undecided_in;
    SharedThing order;
  };
  struct Inode {
    FileType type = FileType::kUnknown;
    uint64_t id = 0;
    // Where it was before the job, if it was or may have been.
    std::optional<uint32_t> old_path;
    bool is_surely_old = false;
    bool has_old_data = false;
    uint64_t old_size = 0;
    // How much of that must be real data, since the job reads it or writes over it.
    uint64_t old_used = 0;
    uint64_t size = 0;
    uint64_t written = 0;
    uint64_t charged = 0;
    uint64_t flushed_size = 0;
    uint64_t unflushed = 0;
    // Its names and open handles.
    uint64_t holders = 1;
    uint64_t most_listed = 0;
    std::map<uint32_t, Entry> entries;
    SharedThing extent;
    SharedThing locks;
    CallStamp last_write;
  };
  struct Held {
    // Null where the open was a misfit.
    std::shared_ptr<Inode> inode;
    uint32_t slot = 0;
    uint64_t flags = 0;
    uint64_t listed = 0;
  };
  struct Stretch {
    uint64_t touched_pages = 0;
    SharedThing order;
  };

  // Each gives null where there is no such thing. With `infers`, what is undecided was there.
  Entry* locate(uint64_t path, bool infers);
  Entry* existing(uint64_t path, FileType type, bool infers = true);
  Entry* vacant(uint64_t path);
  void make_old(Entry& entry, uint32_t word);
  std::shared_ptr<Inode> make_inode(FileType type);
  void release(Inode& inode);
  void charge(Inode& inode, uint64_t bytes);
  static bool takes_type(Inode& inode, FileType type);
  static void learn_size(Inode& inode, uint64_t size);

  // Each says whether the call fits.
  bool open(FileCall& call);
  bool apply_to_handle(FileCall& call);
  bool apply_to_file(FileCall& call, Held& held);
  bool apply_to_path(FileCall& call);
  bool read(Held& held, uint64_t offset, uint64_t length);
  bool write(Held& held, uint64_t& offset, uint64_t length);
  bool remove(Entry* entry);
  bool rename(FileCall& call);
  void resize(Inode& inode, uint64_t size);
  void flush(Inode& inode);
  // Returns the bytes in it that no call had touched.
  uint64_t touch(Inode& inode, uint64_t offset, uint64_t length, bool writes);
  Held& held_as(uint64_t handle);

  PathTable& paths_;
  CallOrder& order_;
  Entry top_;
  std::vector<std::shared_ptr<Inode>> old_inodes_;
  std::unordered_map<uint64_t, Held> held_;
  std::vector<SharedThing> slots_;
  std::deque<uint32_t> free_slots_;
  std::unordered_map<uint64_t, Stretch> stretches_;
  bool has_forgotten_ = false;
  std::unordered_set<Inode*> dirty_;
  uint64_t next_id_ = 0;
  double bytes_now_ = 0;
  double inodes_now_ = 0;
  uint64_t misfits_ = 0;
  Footprint footprint_;
};

}  // namespace lockstep
