#include "controller/report/verdicts.h"

#include <fmt/format.h>

#include "common/text.h"
#include "controller/report/table.h"
#include "controller/store/run_facts.h"

namespace lockstep {

std::string verdict_in_a_word(const pb::Verdict& verdict) {
  return verdict.passed() ? "pass" : verdict.verdict() == "unproven" ? "UNPROVEN" : "FAIL";
}

std::string render_verdicts(const pb::Result& result) {
  std::string answer = result.has_answer() ? "\n" + printable(result.answer()) + "\n" : "";
  if (result.checks().empty()) return answer;
  Table table({"verdict", "check", "found"}, 3);
  size_t failed = 0;
  for (const pb::Verdict& verdict : result.checks()) {
    table.add(
        {verdict_in_a_word(verdict), printable(verdict.check()), printable(verdict.detail())});
    if (verdict_in_a_word(verdict) == "FAIL") ++failed;
  }
  const std::string checks = counted(result.checks_size(), "check");
  if (failed == 0 && has_violations(result))
    return answer + "\n" + table.render() + "FAIL: a test of integrity found violations.\n";
  if (result.verdict() == "unproven") {
    return answer + "\n" + table.render() +
           fmt::format("UNPROVEN: no check failed, but {} of {} lacked proof.\n",
                       std::ranges::count(result.checks(), false, &pb::Verdict::passed), checks);
  }
  return answer + "\n" + table.render() +
         (failed == 0 ? fmt::format("PASS: {} passed.\n", checks)
                      : fmt::format("FAIL: {} of {} failed.\n", failed, checks));
}

}  // namespace lockstep
