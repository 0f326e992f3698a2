#pragma once

#include <map>
#include <memory>

#include "controller/trace/strace_line.h"
#include "controller/trace/thread_clocks.h"

namespace lockstep {

// The descriptors and the working directory that threads share.
struct TracedProcess {
  // What a descriptor and its duplicates refer to.
  struct OpenFile {
    std::string path;
    // 0 for a file outside the directory.
    uint64_t handle = 0;
    uint64_t offset = 0;
  };
  struct Slot {
    std::shared_ptr<OpenFile> file;
    bool closes_on_exec = false;
  };
  std::map<uint64_t, Slot> descriptors;
  std::string directory;
};

// Turns system calls into a trace's calls, where they are on files beneath one directory.
class TracedFiles {
 public:
  // Each of `roots` is a whole path to that directory. With none, all but the system's files count.
  TracedFiles(std::vector<std::string> roots, PathTable& paths)
      : roots_(std::move(roots)), paths_(paths) {}

  // Those that it knows.
  static std::vector<std::string> system_calls();

  // A descriptor's number may be given out again before its close returns, so this comes first.
  static std::shared_ptr<TracedProcess::OpenFile> detach(TracedProcess& process,
                                                         std::string_view descriptor);
  // It is closed once no descriptor refers to it.
  static void let_go(std::shared_ptr<TracedProcess::OpenFile> file, ThreadClock& clock);
  static void close_all(TracedProcess& process, ThreadClock& clock, bool only_on_exec);
  void take(const StraceCall& call, TracedProcess& process, ThreadClock& clock);

  const Unseen& unseen() const { return unseen_; }

 private:
  class Reading;

  std::vector<std::string> roots_;
  PathTable& paths_;
  uint64_t handles_ = 0;
  Unseen unseen_;
};

}  // namespace lockstep
