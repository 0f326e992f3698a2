#include "controller/cli/help.h"

#include <fmt/format.h>

#include "common/text.h"

namespace lockstep {
namespace {

constexpr size_t kHelpColumn = 24;
constexpr size_t kHelpWidth = 100;

std::string value_placeholder(const Option& option) {
  switch (option.kind) {
    case Option::Kind::kFlag:
      return "";
    case Option::Kind::kSize:
      return " SIZE";
    case Option::Kind::kCount:
      return " N";
    case Option::Kind::kDuration:
      return " TIME";
    case Option::Kind::kRate:
      return " RATE";
    case Option::Kind::kPercent:
      return " PCT";
    case Option::Kind::kChoice:
      return " NAME";
    case Option::Kind::kChoices:
    case Option::Kind::kNumbers:
      return " LIST";
    case Option::Kind::kText:
      break;
  }
  return " " + (option.placeholder.empty() ? "TEXT" : option.placeholder);
}

std::string help_entry(const std::string& term, const std::string& explanation) {
  std::string text;
  std::string line = fmt::format("  {:<{}}", term, kHelpColumn - 3);
  for (const std::string& word : split_words(explanation)) {
    if (line.size() + 1 + word.size() > kHelpWidth) {
      text += std::exchange(line, std::string(kHelpColumn - 1, ' ')) + "\n";
    }
    line += " " + word;
  }
  return text + line + "\n";
}

std::string option_entry(const Option& option) {
  std::string explanation = option.help;
  if (option.kind == Option::Kind::kChoice || option.kind == Option::Kind::kChoices) {
    explanation += ": " + join(option.choices, ", ");
  }
  if (!option.fallback.empty()) explanation += " [" + option.fallback + "]";
  return help_entry("--" + option.name + value_placeholder(option) + (option.sweeps ? " +" : ""),
                    explanation);
}

}  // namespace

std::string render_overview() {
  std::string text =
      "Runs benchmarks on many hosts at the same instant, and reports one true number with its "
      "evidence.\n\nUsage: lockstep COMMAND [OPTIONS]\n\nCommands:\n";
  for (const Command& command : commands()) {
    if (command.summary.empty()) continue;
    text += help_entry(command.name + " " + command.arguments, command.summary);
  }
  return text +
         "\n'lockstep COMMAND --help' gives a command's options and examples.\n"
         "Exit status: 0 done, 1 failed, 2 wrong input, 3 a check failed, 130 interrupted.\n";
}

std::string render_help(const Command& command) {
  std::string text =
      fmt::format("{}.\n\nUsage: lockstep {} {}[OPTIONS]\n", command.summary, command.name,
                  command.arguments.empty() ? "" : command.arguments + " ");
  std::vector<std::string> groups;
  for (const Option& option : command.options) {
    if (std::ranges::count(groups, option.group) == 0) groups.push_back(option.group);
  }
  for (const std::string& group : groups) {
    text += "\n" + group + ":\n";
    for (const Option& option : command.options) {
      if (option.group == group) text += option_entry(option);
    }
  }
  if (std::ranges::any_of(command.options, &Option::sweeps)) {
    text += "\n+ takes a list (4k,1m) or a doubling range (4k..16m), and makes a sweep.\n";
  }
  if (!command.examples.empty()) text += "\nExamples:\n";
  for (const std::string& example : command.examples) text += "  " + example + "\n";
  return text;
}

}  // namespace lockstep
