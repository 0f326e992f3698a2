#include "controller/report/verdicts.h"

#include <fmt/format.h>

#include "common/text.h"
#include "controller/report/table.h"

namespace lockstep {

std::string render_verdicts(const pb::Result& result) {
  std::string answer = result.has_answer() ? "\n" + printable(result.answer()) + "\n" : "";
  if (result.checks().empty()) return answer;
  Table table({"verdict", "check", "found"}, 3);
  size_t failed = 0;
  for (const pb::Verdict& verdict : result.checks()) {
    table.add({verdict.passed() ? "pass" : "FAIL", printable(verdict.check()),
               printable(verdict.detail())});
    if (!verdict.passed()) ++failed;
  }
  const std::string checks = counted(result.checks_size(), "check");
  return answer + "\n" + table.render() +
         (failed == 0 ? fmt::format("PASS: {} passed.\n", checks)
                      : fmt::format("FAIL: {} of {} failed.\n", failed, checks));
}

}  // namespace lockstep
