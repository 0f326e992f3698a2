#pragma once

#include <unordered_map>

#include "controller/trace/trace_lines.h"
#include "controller/trace/traced_channel.h"
#include "controller/trace/traced_files.h"

namespace lockstep {

// Follows the threads of strace's output, and finds where one waited for another: for its start
// or its end, on a pipe or a socket, or on a futex.
class StraceReader {
 public:
  // `roots` are as for TracedFiles, and the first process begins in `directory`. For
  // `own_share`, see TracerCost.
  StraceReader(std::vector<std::string> roots, std::string directory, double own_share,
               PathTable& paths, TraceSink& sink)
      : files_(std::move(roots), paths),
        directory_(std::move(directory)),
        cost_(own_share),

        sink_(sink) {}

  // All that it reads.
  static std::vector<std::string> system_calls();

  // Throws bad_input for one that strace did not write.
  void take(std::string_view text);
  void finish() { sink_.end(files_.unseen()); }
  // Of all threads, between their calls.
  double own_ns() const { return cost_.own_ns(); }
  bool has_live_threads() const { return !threads_.empty(); }

 private:
  using Signal = ThreadClock::Signal;
  struct Thread {
    ThreadClock clock;
    std::shared_ptr<TracedProcess> process;
    // The start of a call that has not returned.
    std::string unfinished;
    std::shared_ptr<TracedProcess::OpenFile> closing;
    // While it makes a thread or a process that has not yet been seen.
    std::optional<Signal> spawning;
    // The futex that the kernel wakes when it ends.
    std::string join_key;
    bool ends_with_process = false;
  };

  Thread& thread_of(uint64_t& pid, bool resumes);
  Thread& start_thread(uint64_t pid, Thread* parent, const StraceCall& clone);
  void end_thread(uint64_t pid);
  void enter(Thread& thread, const StraceCall& call);
  void leave(Thread& thread, const StraceCall& call);
  void post(const std::string& key, const Signal& signal);
  void end_transfer(Thread& thread, const StraceCall& call, bool receives, uint64_t bytes);
  void await(Thread& thread, const std::string& key);

  TracedFiles files_;
  std::string directory_;
  TracerCost cost_;
  TraceSink& sink_;
  std::map<uint64_t, Thread> threads_;
  uint64_t started_ = 0;
  int64_t now_ns_ = 0;
  std::unordered_map<std::string, TracedChannel> channels_;
  // The last on each futex, process and closed channel, in two generations so that old ones go.
  std::array<std::unordered_map<std::string, Signal>, 2> signals_;
};

// Throws bad_input, as take() does.
void read_strace_text(TraceLines& lines, const std::vector<std::string>& roots, PathTable& paths,
                      TraceSink& sink);

}  // namespace lockstep
