#include "controller/trace/iolog.h"

#include <fstream>
#include <map>

#include "common/error.h"
#include "common/text.h"

namespace lockstep {
namespace {

// In microseconds. fio ignores a shorter one.
constexpr uint64_t kShortestWait = 100;
constexpr uint64_t kLatestMicrosecond = UINT64_MAX / 2000;

struct LogEntry {
  uint64_t microseconds = 0;
  std::string_view file;
  std::string_view action;
  uint64_t offset = 0;
  uint64_t length = 0;
};

struct LoggedFile {
  uint32_t path = 0;
  uint64_t size = 0;
  bool is_written = false;
  // 0 while it is closed.
  uint64_t handle = 0;
};
using LoggedFiles = std::map<std::string, LoggedFile, std::less<>>;

// Whether each line begins with its time.
bool read_iolog_version(TraceLines& lines) {
  const std::vector<std::string> words = split_words(lower_case(lines.next().value_or("")));
  const std::string header = join(words, " ");
  if (header != "fio version 2 iolog" && header != "fio version 3 iolog")
    throw bad_input("only versions 2 and 3 of fio's iolog can be read; write it with a newer fio");
  return words[2] == "3";
}

LogEntry read_log_entry(std::string_view line, bool is_timed) {
  LogEntry entry{.microseconds = is_timed ? take_number(line) : 0,
                 .file = take_word(line),
                 .action = take_word(line)};
  if (entry.action != "add" && entry.action != "open" && entry.action != "close") {
    constexpr std::array kActions = {"read", "write", "sync", "datasync", "trim", "wait"};
    if (std::ranges::count(kActions, entry.action) == 0)
      throw bad_input(
          "the line is cut short, or has no action that fio knows; write the log again");
    entry.offset = take_number(line);
    entry.length = take_number(line);
  }
  if (entry.action == "trim")
    throw bad_input("a trim needs a device, and a replay works on files; use fio itself");
  if (!line.empty()) throw bad_input("the line has too many fields; write the log again");
  return entry;
}

LoggedFiles survey_iolog(TraceLines& lines, PathTable& paths) {
  LoggedFiles files;
  const bool is_timed = read_iolog_version(lines);
  while (const auto line = lines.next()) {
    const LogEntry entry = read_log_entry(*line, is_timed);
    if (entry.action == "wait") continue;
    auto known = files.find(entry.file);
    if (known == files.end())
      known = files.emplace(entry.file, LoggedFile{paths.child(0, entry.file)}).first;
    if (entry.action == "read")
      known->second.size = std::max(known->second.size, entry.offset + entry.length);
    known->second.is_written |= entry.action == "write";
  }
  return files;
}

FileCall call_of_entry(const LogEntry& entry) {
  if (entry.action == "close") return {.kind = CallKind::kClose};
  if (entry.action.ends_with("sync"))
    return {.kind = CallKind::kFlush, .value = entry.action == "datasync" ? 1U : 0U};
  return {.kind = entry.action == "read" ? CallKind::kRead : CallKind::kWrite,
          .offset = entry.offset,
          .length = entry.length,
          .value = entry.length};
}

}  // namespace

void read_iolog(TraceLines& lines, PathTable& paths, TraceSink& sink) {
  LoggedFiles files = survey_iolog(lines, paths);
  lines.rewind();
  const bool is_timed = read_iolog_version(lines);
  sink.begin(false);
  for (const auto& [name, file] : files)
    sink.take(0, {.kind = CallKind::kFile, .subject = file.path, .length = file.size});
  uint64_t microseconds = 0;
  uint64_t handles = 0;
  while (const auto line = lines.next()) {
    const LogEntry entry = read_log_entry(*line, is_timed);
    if (entry.action == "wait" && entry.offset >= kShortestWait)
      microseconds += std::min(entry.offset, kLatestMicrosecond);
    microseconds = std::min(std::max(microseconds, entry.microseconds), kLatestMicrosecond);
    if (entry.action == "wait" || entry.action == "add") continue;
    LoggedFile& file = files.find(entry.file)->second;
    if (file.handle == 0 && entry.action == "close") continue;
    if (file.handle == 0) {
      sink.take(0, {.kind = CallKind::kOpen,
                    .subject = file.handle = ++handles,
                    .object = file.path,
                    .value = open_flag::kRead | (file.is_written ? open_flag::kWrite : 0),
                    .at_ns = 1000 * microseconds});
    }
    if (entry.action == "open") continue;
    FileCall call = call_of_entry(entry);
    call.subject = file.handle;
    call.at_ns = 1000 * microseconds;
    sink.take(0, call);
    if (call.kind == CallKind::kClose) file.handle = 0;
  }
  sink.end({});
}

std::string first_file_of_iolog(const std::string& path) {
  std::ifstream input(path);
  TraceLines lines(input);
  try {
    const bool is_timed = read_iolog_version(lines);
    return std::string(read_log_entry(lines.next().value_or(""), is_timed).file);
  } catch (const Error&) {
    return "";
  }
}

}  // namespace lockstep
