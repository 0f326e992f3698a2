#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "common/error.h"

namespace lockstep {

inline constexpr size_t kDeepestPlan = 32;

// A part of a plan file, whether that was TOML or JSON, with the line that it came from.
struct PlanNode {
  enum class Kind : uint8_t { kScalar, kList, kTable };

  Kind kind = Kind::kScalar;
  size_t line = 0;
  // Where the parent is a table. In lower case, with '-' for '_'.
  std::string key;
  // A scalar, as it would be typed after a flag.
  std::string text;
  // In the order written.
  std::vector<PlanNode> children;

  const PlanNode* find(std::string_view name) const;
  // A scalar's text, or the texts of a list of scalars.
  std::vector<std::string> texts() const;
};

// Each of these gives a table, or throws a mistake_at.
PlanNode parse_plan_document(std::string_view text);
PlanNode parse_toml_document(std::string_view text);
PlanNode parse_json_document(std::string_view text);

// With no exponent, which no option reads.
std::string plain_decimal(double number);

// Bad input whose message begins "line N: ".
Error mistake_at(size_t line, const std::string& message);
Error nested_too_deep(size_t line);
// "unknown WHAT 'WORD'; did you mean 'NEAREST'?"
Error unknown_word(size_t line, std::string_view what, std::string_view word,
                   const std::vector<std::string>& known);

// Runs `action`, and puts the line before any error that it throws.
template <typename Action>
auto at_line(size_t line, const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    throw mistake_at(line, error.what());
  }
}

}  // namespace lockstep
