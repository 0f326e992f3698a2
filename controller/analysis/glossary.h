#pragma once

#include <span>
#include <string_view>

namespace lockstep {

// A word of a result, in terms that hold for any run.
struct Term {
  std::string_view word;
  // "finding", "source", "limit", "mark" or "column".
  std::string_view kind;
  std::string_view meaning;
  // What to do, if anything.
  std::string_view advice;
};

// Those of a kind stand together.
std::span<const Term> glossary();
// Null if there is none.
const Term* find_term(std::string_view kind, std::string_view word);

}  // namespace lockstep
