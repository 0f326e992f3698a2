#pragma once

#include <string>
#include <vector>

#include "proto/result.pb.h"

namespace lockstep {

// What a report says first, to someone who must sign it.

struct OverallVerdict {
  enum class Kind : uint8_t { kPass, kFail, kNothingPromised };
  Kind kind;
  // "PASS", and why.
  std::string word;
  std::string reason;
};
OverallVerdict overall_verdict(const pb::Result& result);

// The target, the hosts and the date, each with its heading.
std::vector<std::pair<std::string, std::string>> cover_facts(const pb::Result& result);

// Headings, then a row for each check: verdict, figure, promised, measured, margin and source.
std::vector<std::vector<std::string>> promise_rows(const pb::Result& result);

// The facts, the answer, the verdict and the promises, as markup.
std::string html_cover(const pb::Result& result);

}  // namespace lockstep
