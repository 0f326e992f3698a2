#include "controller/frontends/plan_file/carried_plan.h"

#include <fmt/format.h>
#include <filesystem>
#include <fstream>
#include "common/error.h"
#include "common/text.h"
#include "common/units.h"
#include "controller/remote/client.h"
#include "controller/store/history.h"
#include "controller/store/read_result.h"
#include "controller/store/run_facts.h"

namespace lockstep {
namespace {

constexpr size_t kRunIdDigits = 12;

}  // namespace

bool names_a_result(const std::string& name) {
  std::error_code absent;
  if (!std::filesystem::exists(name, absent)) {
    const bool is_id = name.size() == kRunIdDigits &&
                       name.find_first_not_of("0123456789abcdef") == std::string::npos;
    return is_id || runs_before_last(name);
  }
  if (!std::filesystem::is_regular_file(name, absent)) return false;
  std::string head(64 * kKiB, '\0');
  head.resize(std::ifstream(name).read(head.data(), std::ssize(head)).gcount());
  // No plan has this key, and no result lacks it.
  return head.find("\"format\"") != std::string::npos && head.find('{') < head.find_first_of("=#");
}

pb::PlanSpec carried_plan(const std::string& name, const Settings& flags) {
  std::error_code absent;
  const bool is_served = flags.given("server") && !std::filesystem::exists(name, absent);
  const pb::Result result =
      is_served ? ServiceClient(flags).get(name) : read_result(find_result(name));
  if (!result.plan().tests().empty()) return result.plan();
  throw bad_input(fmt::format("{} is a result that carries no tests to run; repeat its command: {}",
                              name, command_text(result)));
}

}  // namespace lockstep
