#pragma once

#include <istream>
#include <optional>
#include <string>
#include <string_view>

namespace lockstep {

// The lines of a trace that are not blank, trimmed, one at a time.
class TraceLines {
 public:
  explicit TraceLines(std::istream& input);

  // Valid until the next call. Throws bad_input for one that is too long.
  std::optional<std::string_view> next();
  // Of the last line.
  uint64_t number() const { return number_; }
  bool is_unterminated() const { return input_.eof(); }
  void rewind();

 private:
  std::istream& input_;
  std::string buffer_;
  uint64_t number_ = 0;
};

// Each takes a word off the front of the line. Where there is none, or it is no number, the first
// gives an empty word and the second throws bad_input.
std::string_view take_word(std::string_view& line);
uint64_t take_number(std::string_view& line);

}  // namespace lockstep
