#include "controller/trace/trace_text.h"

#include <absl/strings/escaping.h>
#include <fmt/format.h>
#include <algorithm>

#include "common/error.h"
#include "common/text.h"
#include "controller/trace/strace_line.h"

namespace lockstep {
namespace {

constexpr uint64_t kTraceFormat = 1;

void read_header(std::string_view line) {
  take_word(line);
  if (const uint64_t format = take_number(line); format != kTraceFormat) {
    throw bad_input(fmt::format(
        "the trace has format {}, and this release reads {}; use the release that recorded it",
        format, kTraceFormat));
  }
}

// `numbers` has the table's number for each of the file's.
uint32_t known_path(uint64_t path, const std::vector<uint32_t>& numbers) {
  if (path >= numbers.size())
    throw bad_input("it uses a path that has no name yet; make the trace again");
  return numbers[path];
}

void read_name(std::string_view line, PathTable& paths, std::vector<uint32_t>& numbers) {
  if (take_number(line) != numbers.size())
    throw bad_input("the names are out of order; make the trace again");
  const uint32_t parent = known_path(take_number(line), numbers);
  line = trim(line);
  if (!line.starts_with('"')) throw bad_input("the name is not in quotes; make the trace again");
  numbers.push_back(paths.child(parent, quoted_text(line)));
}

void read_call(std::string_view line, const std::vector<uint32_t>& numbers, TraceSink& sink) {
  const uint64_t thread = take_number(line);
  FileCall call{.at_ns = take_number(line), .took_ns = take_number(line)};
  const auto* row = std::ranges::find(kCallRows, take_word(line), &CallRow::name);
  if (row == kCallRows.end()) throw bad_input("there is no such operation; make the trace again");
  call.kind = static_cast<CallKind>(row - kCallRows.begin());
  for (const char letter : row->fields) {
    const uint64_t number = take_number(line);
    call.*FileCall::field(letter) =
        letter == 'p' || letter == 'P' ? known_path(number, numbers) : number;
  }
  if (!line.empty()) throw bad_input("the operation has too many fields; make the trace again");
  sink.take(thread, call);
}

}  // namespace

void TraceWriter::begin(bool /*has_durations*/) {
  write_line(fmt::format("{} {}", kTraceWord, kTraceFormat));
}

void TraceWriter::take(uint64_t thread, const FileCall& call) {
  for (; named_ < paths_.size(); ++named_) {
    const std::string name =
        redacts_ ? fmt::format("n{}", paths_.word(named_)) : absl::CEscape(paths_.name(named_));
    write_line(fmt::format("name {} {} \"{}\"", named_, paths_.parent(named_), name));
  }
  std::string line = fmt::format("{} {} {} {}", thread, call.at_ns, call.took_ns, call.row().name);
  for (const char letter : call.row().fields)
    fmt::format_to(std::back_inserter(line), " {}", call.*FileCall::field(letter));
  write_line(line);
}

void TraceWriter::end(const Unseen& unseen) {
  write_line(fmt::format("unseen {} {}", unseen.mapped_bytes, unseen.queues));
  write_line(fmt::format("end {} {}", lines_, checksum_.checksum()));
}

void TraceWriter::write_line(std::string_view line) {
  output_ << line << '\n';
  checksum_.process_bytes(line.data(), line.size());
  ++lines_;
}

void read_trace_text(TraceLines& lines, PathTable& paths, TraceSink& sink) {
  std::vector<uint32_t> numbers = {0};
  boost::crc_32_type checksum;
  Unseen unseen;
  sink.begin(true);
  for (uint64_t count = 0;; ++count) {
    const std::optional<std::string_view> line = lines.next();
    std::string_view rest = line.value_or("");
    const std::string_view word = take_word(rest);
    if (!line || (word != "end" && lines.is_unterminated()))
      throw bad_input(
          "the trace is cut short, since it has no 'end' line; copy or record it again");
    if (word == "end") {
      if (take_number(rest) != count ||
          (!rest.empty() && take_number(rest) != checksum.checksum()) || lines.next())
        throw bad_input(
            "the trace is damaged, since its lines do not match its 'end' line; copy or record it "
            "again");
      return sink.end(unseen);
    }
    checksum.process_bytes(line->data(), line->size());
    if (count == 0) {
      read_header(*line);
    } else if (word == "name") {
      read_name(rest, paths, numbers);
    } else if (word == "unseen") {
      unseen = {take_number(rest), take_number(rest)};
    } else {
      read_call(*line, numbers, sink);
    }
  }
}

}  // namespace lockstep
