#include "controller/frontends/plan_file/document.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <set>

#include "common/text.h"
#include "controller/model/nearest.h"

namespace lockstep {
namespace {

constexpr size_t kLongestQuotedWord = 60;

void normalise_plan_keys(PlanNode& node) {
  std::set<std::string> seen;
  for (PlanNode& child : node.children) {
    normalise_plan_keys(child);
    if (node.kind != PlanNode::Kind::kTable) continue;
    child.key = with_dashes(lower_case(trim(child.key)));
    if (child.key.starts_with("--")) child.key.erase(0, 2);
    if (!seen.insert(child.key).second) {
      throw mistake_at(child.line, fmt::format("'{}' is given twice; remove one",
                                               child.key.substr(0, kLongestQuotedWord)));
    }
  }
}

}  // namespace

const PlanNode* PlanNode::find(std::string_view name) const {
  const auto found = std::ranges::find(children, name, &PlanNode::key);
  return found == children.end() ? nullptr : &*found;
}

std::vector<std::string> PlanNode::texts() const {
  if (kind == Kind::kScalar) return {text};
  const auto is_scalar = [](const PlanNode& child) { return child.kind == Kind::kScalar; };
  if (kind == Kind::kTable || children.empty() || !std::ranges::all_of(children, is_scalar)) {
    throw mistake_at(line, fmt::format("'{}' takes a value, or a list of values", key));
  }
  std::vector<std::string> all;
  std::ranges::transform(children, std::back_inserter(all), &PlanNode::text);
  return all;
}

PlanNode parse_plan_document(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) {
    throw mistake_at(1, "this is UTF-16 or binary; save the plan as UTF-8");
  }
  text = without_bom(text);
  if (trim(text).starts_with("//") || trim(text).starts_with("/*")) {
    throw mistake_at(1, "JSON has no comments, and TOML's begin with #; remove this one");
  }
  PlanNode root =
      trim(text).starts_with('{') ? parse_json_document(text) : parse_toml_document(text);
  normalise_plan_keys(root);
  return root;
}

std::string plain_decimal(double number) {
  std::array<char, 512> text{};
  return {text.data(),
          std::to_chars(text.begin(), text.end(), number, std::chars_format::fixed).ptr};
}

Error mistake_at(size_t line, const std::string& message) {
  return bad_input(fmt::format("line {}: {}", line, message));
}

Error nested_too_deep(size_t line) {
  return mistake_at(
      line, fmt::format("it is nested past {} levels, the limit; flatten it", kDeepestPlan));
}

Error unknown_word(size_t line, std::string_view what, std::string_view word,
                   const std::vector<std::string>& known) {
  return mistake_at(line, unknown_word(what, word, known).what());
}

}  // namespace lockstep
