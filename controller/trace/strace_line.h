#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

// A line of strace's output, with or without -f, -t, -tt, -ttt, -r and -T.
struct StraceLine {
  // 0 where it names none.
  uint64_t pid = 0;
  std::optional<int64_t> time_ns;
  // That time is since the line before.
  bool is_relative = false;
  std::optional<int64_t> took_ns;
  std::string_view body;
};
StraceLine split_strace_line(std::string_view line);

// "name(arguments) = result", or the start of that. It points into the text.
class StraceCall {
 public:
  explicit StraceCall(std::string_view text);

  // Empty where the text is no call.
  std::string_view name;
  std::vector<std::string_view> arguments;
  // Empty where the call is unfinished.
  std::string_view result;

  // Empty past the last.
  std::string_view argument(size_t place) const {
    return place < arguments.size() ? arguments[place] : "";
  }
  bool mentions(std::string_view word) const { return text_.find(word) != std::string_view::npos; }
  // The number after a label such as "st_size=".
  std::optional<uint64_t> labelled(std::string_view label) const;
  // Nothing where it failed.
  std::optional<uint64_t> returned() const;

 private:
  std::string_view text_;
};

// Of the decimal or hexadecimal digits that it begins with.
std::optional<uint64_t> leading_number(std::string_view text);
// Each gives an empty text where there is none. The second is what -y shows after a descriptor.
std::string quoted_text(std::string_view argument);
std::string annotation_of(std::string_view argument);

}  // namespace lockstep
