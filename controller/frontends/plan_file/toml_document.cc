#include <fmt/format.h>
#include <toml++/toml.h>

#include <algorithm>

#include "controller/frontends/plan_file/document.h"

namespace lockstep {
namespace {

// Where the string or comment that starts at `at` ends.
size_t end_of_toml_text(std::string_view text, size_t at) {
  if (text[at] == '#') return std::min(text.find('\n', at), text.size()) - 1;
  const char quote = text[at];
  const std::string triple(3, quote);
  const std::string_view fence = text.substr(at).starts_with(triple) ? triple : text.substr(at, 1);
  for (at += fence.size(); at < text.size() && !text.substr(at).starts_with(fence); ++at) {
    if (quote == '"' && text[at] == '\\') ++at;
  }
  // A long string may end with quotes of its own.
  return fence.size() == 1 ? at : std::min(text.find_first_not_of(quote, at), text.size()) - 1;
}

// The parser recurses once for each part of a dotted key, without limit, so this comes first.
void refuse_deep_toml(std::string_view text) {
  size_t brackets = 0;
  size_t dots = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const char character = text[at];
    if (character == '#' || character == '"' || character == '\'') at = end_of_toml_text(text, at);
    if (character == '[' || character == '{') ++brackets;
    if ((character == ']' || character == '}') && brackets > 0) --brackets;
    if (character == '.') ++dots;
    if (character == '\n' || character == ',' || character == '=') dots = 0;
    if (brackets > kDeepestPlan || dots > kDeepestPlan) {
      throw nested_too_deep(1 + std::ranges::count(text.substr(0, at), '\n'));
    }
  }
}

// What a web page makes of spaces, and an old editor of line ends. Quoted text is left as it is.
std::string with_plain_toml_spaces(std::string_view saved) {
  constexpr std::string_view kNoBreakSpace = "\u00A0";
  std::string text(saved);
  if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '#' || text[at] == '"' || text[at] == '\'') {
      at = end_of_toml_text(text, at);
    } else if (std::string_view(text).substr(at).starts_with(kNoBreakSpace)) {
      text.replace(at, kNoBreakSpace.size(), kNoBreakSpace.size(), ' ');
    }
  }
  return text;
}

PlanNode plan_node_of(const toml::node& source, size_t depth) {
  PlanNode node{.line = source.source().begin.line};
  if (!source.is_value() && depth > kDeepestPlan) throw nested_too_deep(node.line);
  if (const toml::table* table = source.as_table()) {
    node.kind = PlanNode::Kind::kTable;
    for (const auto& [key, value] : *table) {
      node.children.emplace_back(plan_node_of(value, depth + 1)).key = key.str();
    }
    std::ranges::stable_sort(node.children, {}, &PlanNode::line);
  } else if (const toml::array* array = source.as_array()) {
    node.kind = PlanNode::Kind::kList;
    for (const toml::node& value : *array) node.children.push_back(plan_node_of(value, depth + 1));
  } else if (source.is_string()) {
    node.text = source.as_string()->get();
  } else if (source.is_integer()) {
    node.text = std::to_string(source.as_integer()->get());
  } else if (source.is_floating_point()) {
    node.text = plain_decimal(source.as_floating_point()->get());
  } else if (source.is_boolean()) {
    node.text = source.as_boolean()->get() ? "true" : "false";
  } else if (source.is_time() && source.as_time()->get().nanosecond == 0) {
    // A duration as Slurm writes it.
    const toml::time& time = source.as_time()->get();
    node.text = fmt::format("{:02}:{:02}:{:02}", time.hour, time.minute, time.second);
  } else {
    throw mistake_at(node.line, "no option takes a date or a time of day; put the value in quotes");
  }
  return node;
}

}  // namespace

PlanNode parse_toml_document(std::string_view text) {
  const std::string plain = with_plain_toml_spaces(text);
  refuse_deep_toml(plain);
  try {
    return plan_node_of(toml::parse(plain), 1);
  } catch (const toml::parse_error& error) {
    throw mistake_at(
        error.source().begin.line,
        fmt::format(
            R"(not valid TOML ({}); a value with a unit needs plain quotes, as in size = "4k")",
            error.description()));
  }
}

}  // namespace lockstep
