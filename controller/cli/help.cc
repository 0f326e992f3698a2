#include "controller/cli/help.h"

#include <fmt/format.h>

#include "common/text.h"

namespace lockstep {
namespace {

constexpr size_t kHelpColumn = 24;
constexpr size_t kHelpWidth = 100;
constexpr const char* kSweepLegend =
    "\n+ takes a list (4k,1m) or a doubling range (4k..16m), and makes a sweep.\n";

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
  return " " + (option.placeholder.empty() ? "TEXT" : option.placeholder) +
         (option.repeats ? "..." : "");
}

std::string help_entry(const std::string& term, const std::string& explanation) {
  return wrapped(fmt::format("  {:<{}} ", term, kHelpColumn - 3), explanation, kHelpColumn,
                 kHelpWidth);
}

std::string usage_of(const Command& command) {
  const std::string arguments = command.arguments.empty() ? "" : " " + command.arguments;
  const std::string options = command.options.empty() ? "" : " [OPTIONS]";
  const bool ends_with_command = command.arguments.starts_with("--");
  return fmt::format("Usage: lockstep {}{}{}\n", command.name,
                     ends_with_command ? options : arguments,
                     ends_with_command ? arguments : options);
}

std::string examples_of(const Command& command) {
  return command.examples.empty() ? "" : "\nExamples:\n  " + join(command.examples, "\n  ") + "\n";
}
std::string option_entry(const Option& option) {
  std::string explanation = option.help;
  if (option.kind == Option::Kind::kChoice || option.kind == Option::Kind::kChoices) {
    explanation += ": " + join(option.choices, ", ");
  }
  if (!option.fallback.empty()) explanation += " [" + option.fallback + "]";
  return help_entry((option.name == "verbose" ? "-v, --" : "--") + option.name +
                        value_placeholder(option) + (option.sweeps ? " +" : ""),
                    explanation);
}

}  // namespace

std::string render_overview() {
  std::string text =
      "Runs benchmarks on many hosts at the same instant, and reports one true number with its "
      "evidence.\nUsage: lockstep COMMAND [OPTIONS]\n\n";
  for (const Command& command : commands()) {
    if (command.summary.empty()) continue;
    text += help_entry(command.name + " " + command.arguments, command.summary);
  }
  return text +
         "\n'lockstep COMMAND -h' gives examples and the usual options, and --help gives them "
         "all.\n"
         "Exit status: 0 done, 1 failed, 2 wrong input, 3 a check failed, 130 interrupted.\n";
}

std::string render_help(const Command& command) {
  std::string text = command.summary + ".\n\n" + usage_of(command);
  std::vector<std::string> groups;
  for (const Option& option : command.options) {
    if (option.refusal.empty() && std::ranges::count(groups, option.group) == 0)
      groups.push_back(option.group);
  }
  for (const std::string& group : groups) {
    text += "\n" + group + ":\n";
    for (const Option& option : command.options) {
      if (option.group == group && option.refusal.empty()) text += option_entry(option);
    }
  }
  if (std::ranges::any_of(command.options, &Option::sweeps)) text += kSweepLegend;
  return text + examples_of(command);
}

std::string render_short_help(const Command& command) {
  const std::vector<std::string> usual = split_words(command.usual_options);
  std::string text = command.summary + ".\n" + examples_of(command) + "\n" + usage_of(command);
  bool has_sweep = false;
  for (const Option& option : command.options) {
    if (!usual.empty() && std::ranges::count(usual, option.name) == 0) continue;
    text += option_entry(option);
    has_sweep |= option.sweeps;
  }
  if (has_sweep) text += kSweepLegend;
  if (usual.empty() && !command.takes_raw_words) return text;
  return text + fmt::format("{}'lockstep {} --help' has every option.\n", has_sweep ? "" : "\n",
                            command.name);
}

}  // namespace lockstep
