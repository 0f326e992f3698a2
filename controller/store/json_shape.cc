#include "controller/store/json_shape.h"

#include <charconv>

#include "common/text.h"

namespace lockstep {
namespace {

// The place of the quote that closes the string which opens at `at`, or beyond the end.
size_t end_of_string(std::string_view json, size_t at) {
  for (++at; at < json.size() && json[at] != '"'; ++at) {
    if (json[at] == '\\') ++at;
  }
  return at;
}

std::optional<double> number_after_colon(std::string_view rest) {
  rest = trim(rest.substr(0, 100));
  if (!rest.starts_with(':')) return std::nullopt;
  rest = trim(rest.substr(1));
  double number = 0;
  const bool read =
      std::from_chars(rest.data(), rest.data() + rest.size(), number).ec == std::errc();
  return read ? std::optional(number) : std::nullopt;
}

}  // namespace

JsonShape shape_of_json(std::string_view json) {
  JsonShape shape;
  int64_t depth = 0;
  for (size_t at = 0; at < json.size(); ++at) {
    const char c = json[at];
    if (c == '"') {
      const size_t start = at + 1;
      at = end_of_string(json, at);
      shape.unclosed = at >= json.size();
      if (depth == 1 && !shape.unclosed && !shape.format &&
          json.substr(start, at - start) == "format") {
        shape.format = number_after_colon(json.substr(at + 1));
      }
    }
    if (c == '{' || c == '[') ++depth;
    if (c == '}' || c == ']') --depth;
    shape.objects += c == '{' ? 1 : 0;
    shape.members += c == ':' ? 1 : 0;
    shape.commas += c == ',' ? 1 : 0;
  }
  shape.unclosed = shape.unclosed || depth > 0;
  return shape;
}

}  // namespace lockstep
