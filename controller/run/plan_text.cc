#include "controller/run/plan_text.h"

#include <toml++/toml.h>
#include <sstream>
#include "common/error.h"
#include "common/text.h"
#include "controller/run/plan_spec.h"

namespace lockstep {
namespace {

toml::table toml_table_of(const google::protobuf::Map<std::string, std::string>& options) {
  toml::table table;
  for (const auto& [name, value] : options) {
    if (value == "true" || value == "false") {
      table.insert(name, value == "true");
    } else {
      table.insert(name, value);
    }
  }
  return table;
}

toml::table toml_test_of(const pb::TestSpec& test) {
  toml::table table = toml_table_of(test.options());
  table.insert("family", test.family());
  if (!test.name().empty()) table.insert("name", test.name());
  if (!test.on().empty()) table.insert("on", test.on());
  if (!test.with().empty()) table.insert("with", test.with());
  if (test.once()) table.insert("once", true);
  toml::array targets;
  for (const std::string& target : test.targets()) targets.push_back(target);
  if (targets.size() == 1) table.insert("target", test.targets(0));
  if (targets.size() > 1) table.insert("target", targets);
  return table;
}

toml::table toml_check_of(const pb::CheckSpec& check) {
  toml::table table;
  table.insert(check.condition(), check.limit());
  if (!check.test().empty()) table.insert("test", check.test());
  toml::table where = toml_table_of(check.where());
  where.is_inline(true);
  if (!where.empty()) table.insert("where", std::move(where));
  return table;
}

}  // namespace

std::string render_plan_file(const pb::PlanSpec& spec, const std::string& path) {
  if (spec.tests().empty())
    throw bad_input("this command has no tests for --save-plan to save; leave it out");
  if (!is_all_text(spec))
    throw bad_input(
        "a plan file is UTF-8, and a path of this plan is not; rename it, or leave out "
        "--save-plan");
  toml::table root = toml_table_of(spec.options());
  if (spec.interference()) root.insert("interference", true);
  toml::array tests;
  for (const pb::TestSpec& test : spec.tests()) tests.push_back(toml_test_of(test));
  root.insert("test", tests);
  toml::array checks;
  for (const pb::CheckSpec& check : spec.checks()) checks.push_back(toml_check_of(check));
  if (!checks.empty()) root.insert("check", checks);

  std::ostringstream text;
  if (lower_case(path).ends_with(".json")) {
    text << toml::json_formatter(root);
  } else {
    text << toml::toml_formatter(root, toml::format_flags::allow_unicode_strings);
  }
  return text.str() + "\n";
}

}  // namespace lockstep
