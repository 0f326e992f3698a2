#include "controller/trace/read_trace.h"

#include <fmt/format.h>
#include <filesystem>

#include "common/error.h"
#include "common/text.h"
#include "controller/trace/iolog.h"
#include "controller/trace/strace_reader.h"
#include "controller/trace/trace_text.h"

namespace lockstep {
namespace {

void read_any_format(TraceLines& lines, const std::string& under, PathTable& paths,
                     TraceSink& sink) {
  const std::string first(lines.next().value_or(""));
  const std::string_view body = split_strace_line(first).body;
  const bool is_strace = !StraceCall(body).name.empty() || body.starts_with("strace:");
  const bool is_own = first.starts_with(kTraceWord);
  if (!is_strace && !is_own && !lower_case(first).starts_with("fio version")) {
    throw bad_input(
        first.empty() ? "the trace is empty; make one with 'lockstep record'"
        : printable(first.substr(0, 4)) != first.substr(0, 4)
            ? "this is not plain text; unpack it if it is compressed, or save it as UTF-8"
            : "this is no trace of Lockstep's, output of strace or iolog of fio; make one with "
              "'lockstep record'");
  }
  if (!is_strace && !under.empty())
    throw bad_input("--under is only for strace's output, which this is not; drop it");
  lines.rewind();
  if (is_own) return read_trace_text(lines, paths, sink);
  if (!is_strace) return read_iolog(lines, paths, sink);
  read_strace_text(lines, under.empty() ? std::vector<std::string>() : spellings_of(under), paths,
                   sink);
}

}  // namespace

void read_trace(std::istream& input, const std::string& name, const std::string& under,
                PathTable& paths, TraceSink& sink) {
  TraceLines lines(input);
  try {
    read_any_format(lines, under, paths, sink);
  } catch (const Error& error) {
    if (error.status() != ExitStatus::kBadInput) throw;
    throw bad_input(
        fmt::format("{}:{}: {}", name, std::max<uint64_t>(lines.number(), 1), error.what()));
  }
}

std::vector<std::string> spellings_of(const std::string& directory) {
  namespace fs = std::filesystem;
  const fs::path typed = fs::absolute(directory).lexically_normal();
  std::error_code absent;
  const fs::path real = fs::canonical(directory, absent);
  const std::string plain = typed.has_filename() ? typed : typed.parent_path();
  if (absent || real == plain) return {plain};
  return {real, plain};
}

}  // namespace lockstep
