#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

std::string_view trim(std::string_view text);
// Editors on Windows begin a UTF-8 file with a byte order mark.
std::string_view without_bom(std::string_view text);
std::string lower_case(std::string_view text);
// For a search in which no letter's case matters, in any alphabet.
std::string case_folded(std::string_view text);
// The trimmed pieces between separators, empty ones included.
std::vector<std::string> split(std::string_view text, char separator);
// The runs of characters between white space.
std::vector<std::string> split_words(std::string_view text);
std::string join(const std::vector<std::string>& pieces, std::string_view separator);

// Valid UTF-8 on one line: control characters and stray bytes become \xNN. Anything from a user or
// another host passes through here before it reaches a terminal or a protobuf string.
std::string printable(std::string_view text);
// In a terminal's columns.
size_t display_width(std::string_view text);
// Lines that break only between words. The first begins with `start`, and the others are indented.
std::string wrapped(std::string_view start, std::string_view text, size_t indent, size_t width);
// Options have dashes where params have underscores.
std::string with_dashes(std::string name);
std::string with_underscores(std::string name);
// One word to a POSIX shell, whatever the text holds.
std::string shell_quote(std::string_view text);
// "a, b and c".
std::string list_in_words(std::vector<std::string> parts);
// "a, b, c and 9 more".
std::string name_some(const std::vector<std::string>& names);
// "1 host", "2 hosts".
std::string counted(size_t count, std::string_view noun);

}  // namespace lockstep
