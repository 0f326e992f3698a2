#include "controller/trace/trace_lines.h"

#include <charconv>

#include "common/error.h"
#include "common/text.h"
#include "common/units.h"

namespace lockstep {

TraceLines::TraceLines(std::istream& input) : input_(input), buffer_(kMiB, '\0') {}

std::optional<std::string_view> TraceLines::next() {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  while (input_.peek() != std::istream::traits_type::eof()) {
    ++number_;
    if (!input_.getline(buffer_.data(), static_cast<std::streamsize>(buffer_.size())))
      throw bad_input("the line is over 1 MiB, the limit; give a trace that is text");
    std::string_view line(buffer_.data(), input_.gcount() - (input_.eof() ? 0 : 1));
    if (number_ == 1 && line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
    if (line = trim(line); !line.empty()) return line;
  }
  if (input_.bad()) throw os_error("read", "the trace").as_bad_input();
  return std::nullopt;
}

void TraceLines::rewind() {
  input_.clear();
  input_.seekg(0);
  number_ = 0;
}

std::string_view take_word(std::string_view& line) {
  const auto is_space = [](char letter) { return letter == ' ' || letter == '\t'; };
  const auto* start = std::ranges::find_if_not(line, is_space);
  const auto* stop = std::find_if(start, line.end(), is_space);
  line = {stop, line.end()};
  return {start, stop};
}

uint64_t take_number(std::string_view& line) {
  const std::string_view word = take_word(line);
  uint64_t number = 0;
  const auto [stop, error] = std::from_chars(word.begin(), word.end(), number);
  if (error != std::errc() || stop != word.end())
    throw bad_input("a number is missing or damaged; make the trace again");
  return number;
}

}  // namespace lockstep
