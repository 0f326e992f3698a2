#include "controller/frontends/record/record.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <filesystem>
#include <fstream>

#include "common/console.h"
#include "common/descriptor.h"
#include "common/files.h"
#include "common/random.h"
#include "common/text.h"
#include "common/units.h"
#include "controller/frontends/record/tracer.h"
#include "controller/run/outputs.h"
#include "controller/run/plan_text.h"
#include "controller/trace/behaviour.h"
#include "controller/trace/read_trace.h"
#include "controller/trace/strace_reader.h"
#include "controller/trace/trace_text.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

// A trace is too long to hold, so it is written beside its place, and moved there once it is whole.
class TraceFile {
 public:
  explicit TraceFile(const std::string& path)
      : path_(fs::exists(path) ? fs::canonical(path).string() : path),
        written_(fs::exists(path) && !fs::is_regular_file(path) ? path_
                                                                : path_ + "." + random_hex(8)),
        stream_(written_) {
    if (!stream_) throw os_error("create", path).as_bad_input();
  }
  TraceFile(const TraceFile&) = delete;
  TraceFile& operator=(const TraceFile&) = delete;
  ~TraceFile() {
    if (written_ != path_) ::unlink(written_.c_str());
  }

  std::ostream& stream() { return stream_; }
  void finish() {
    if (!stream_.flush()) throw os_error("write", path_);
    if (written_ != path_) checked(::rename(written_.c_str(), path_.c_str()), "write", path_);
  }

 private:
  std::string path_;
  std::string written_;
  std::ofstream stream_;
};

// It has no name, since it holds the real names of the program's files. It is several times as long
// as the trace, so it lies beside that if it can.
Descriptor make_file_for_strace(const std::string& trace) {
  for (const fs::path& directory :
       {fs::absolute(trace).parent_path(), fs::path("/var/tmp"), fs::path("/tmp")}) {
    if (directory == "/dev") continue;
    if (Descriptor file(::open(directory.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600)); file)
      return file;
  }
  throw os_error("create", "a temporary file");
}

struct NoSink final : TraceSink {
  void take(uint64_t /*thread*/, const FileCall& /*call*/) override {}
};

// Returns how many lines it could not read.
uint64_t read_all_lines(const std::string& path, StraceReader& reader) {
  std::ifstream input(path);
  TraceLines lines(input);
  uint64_t unread = 0;
  while (const auto line = lines.next()) {
    try {
      reader.take(*line);
    } catch (const Error&) {
      ++unread;
    }
  }
  if (lines.is_unterminated() && unread > 0 && reader.has_live_threads())
    throw failure(
        "strace's output is cut short; see that the disk of --output has room, and record again");
  reader.finish();
  return unread;
}

// Time between calls that the program did not spend on a CPU is the tracer's doing, as far as the
// tracer's use of CPUs, and its waits for one, can explain it.
double own_share_of_gaps(const std::string& path, const std::vector<std::string>& roots,
                         const TracedRun& run) {
  // For page faults, which the kernel counts as its own time.
  constexpr double kOwnPerUserTime = 1.05;
  PathTable paths;
  NoSink nowhere;
  StraceReader reader(roots, fs::current_path(), 1, paths, nowhere);
  read_all_lines(path, reader);
  const double gaps_ns = std::max(reader.own_ns(), 1.0);
  const double off_cpu_ns = gaps_ns - (kOwnPerUserTime * run.user_ns);
  return 1 - (std::clamp(off_cpu_ns, 0.0, run.tracer_ns + run.tracer_wait_ns) / gaps_ns);
}

void check_record_flags(const Settings& flags) {
  if (!fs::is_directory(flags.text("under")))
    throw bad_input(
        fmt::format("--under {} is not a directory; make it first, or give the one above it",
                    flags.text("under")));
  if (!flags.has("output") || flags.text("output") == "-")
    throw bad_input("the trace needs a file; give one with --output");
  check_replaceable(flags.text("output"));
  if (!flags.has("save-plan")) return;
  check_replaceable(flags.text("save-plan"));
  if (are_one_file(flags.text("output"), flags.text("save-plan")))
    throw bad_input("--output and --save-plan name one file; give each its own");
}

void report_recording(const Settings& flags, const Behaviour& behaviour,
                      const std::string& directory, const TracedRun& run, uint64_t unread_lines) {
  constexpr double kTellingWaitShare = 0.1;
  const std::string output = printable(shell_quote(flags.text("output")));
  if (behaviour.file_calls() == 0) {
    return print_err(
        fmt::format("lockstep: the command used no file beneath {}, so {} holds nothing to replay; "
                    "give --under the directory that it works in\n",
                    printable(directory), output));
  }
  std::string text = fmt::format("\nWhat the program does beneath {}:\n{}", printable(directory),
                                 describe_behaviour(behaviour));
  if (unread_lines > 0)
    text += fmt::format("  {} of strace's could not be read, and are not in the trace.\n",
                        counted(unread_lines, "line"));
  if (const double share = run.tracer_wait_ns / run.wall_ns; share > kTellingWaitShare)
    text += fmt::format(
        "  strace waited for a CPU {} of the time, so these times may be too long. Record again "
        "with a CPU to spare.\n",
        format_share(share));
  text += fmt::format("To run it on other storage: lockstep replay {} DIR\n", output);
  if (flags.has("save-plan")) {
    const pb::PlanSpec plan = imitation_of(behaviour);
    const std::string path = flags.text("save-plan");
    if (!plan.tests().empty()) replace_file(path, render_plan_file(plan, path));
    text += plan.tests().empty()
                ? "It moves no data, so no plan was saved; 'lockstep meta' measures such calls.\n"
                : fmt::format("To imitate it with ordinary tests: lockstep run {} DIR\n",
                              printable(shell_quote(path)));
  }
  print_err(text);
}

}  // namespace

Options record_options() {
  return grouped(
      "Recording",
      {Option::text("under", "DIR", "Keep the operations on files beneath this").by_default("."),
       Option::text("output", "FILE", "Where the trace goes"),
       Option::flag("redact", "Replace the names of files and directories with numbers"),
       Option::text("save-plan", "FILE",
                    "Also write a plan of ordinary tests that imitate the program")});
}

ExitStatus record(const Settings& flags) {
  check_record_flags(flags);
  const std::vector<std::string> roots = spellings_of(flags.text("under"));
  TraceFile file(flags.text("output"));
  const Descriptor text = make_file_for_strace(flags.text("output"));
  const std::string path = fmt::format("/proc/{}/fd/{}", ::getpid(), text.get());
  const TracedRun run = run_traced(flags.arguments, path);
  if (fs::is_empty(path)) {
    throw bad_input(
        fmt::format("cannot run {} under strace; check its name, and that strace is 5.3 or later "
                    "and may use ptrace here",
                    flags.arguments[0]));
  }
  PathTable paths;
  Behaviour behaviour;
  TraceWriter writer(file.stream(), paths, flags.flag("redact"));
  BehaviourTally tally(behaviour);
  BothSinks both(writer, tally);
  both.begin(true);
  StraceReader reader(roots, fs::current_path(), own_share_of_gaps(path, roots, run), paths, both);
  const uint64_t unread_lines = read_all_lines(path, reader);
  file.finish();
  report_recording(flags, behaviour, roots[0], run, unread_lines);
  return static_cast<ExitStatus>(run.status);
}

}  // namespace lockstep
