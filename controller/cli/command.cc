#include "controller/cli/command.h"

#include <fmt/format.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <span>

#include "common/console.h"
#include "common/text.h"
#include "common/version.h"
#include "controller/cli/help.h"
#include "controller/events/announcer.h"
#include "controller/model/doubts.h"
#include "controller/model/foreign_words.h"
#include "controller/model/nearest.h"

namespace lockstep {
namespace {

bool asks_for_help(const std::string& word) { return word == "--help" || word == "-h"; }

[[noreturn]] void refuse_word(const Command& command, const std::string& word) {
  std::vector<std::string> names;
  for (const Option& option : command.options) names.push_back(option.name);
  const auto near =
      word.starts_with('-') ? option_meant_by(word.substr(0, word.find('=')), names) : std::nullopt;
  throw bad_input(fmt::format(
      "'lockstep {}' does not take '{}'; {}", command.name, word,
      near ? "did you mean --" + *near + "?" : "see 'lockstep " + command.name + " --help'"));
}

// CLI11 takes whatever follows as the value, even the next option.
void set_from_flag(Settings& settings, const std::string& name, const std::string& value) {
  if (value.starts_with("--") && settings.defines(value.substr(2, value.find('=') - 2))) {
    throw bad_input(fmt::format("--{} has no value before {}; give one", name, value));
  }
  settings.set(name, value);
}

Settings read_flags(const Command& command, const std::vector<std::string>& words) {
  Settings settings(command.options);
  CLI::App app;
  app.set_help_flag();
  app.allow_extras();
  for (const Option& option : command.options) {
    const std::string flag = "--" + option.name;
    if (option.kind == Option::Kind::kFlag) {
      app.add_flag_callback(option.name == "verbose" ? "-v," + flag : flag,
                            [&] { settings.set(option.name, "true"); });
    } else if (option.repeats) {
      app.add_option_function<std::vector<std::string>>(
             flag, [&](const auto& values) { settings.set(option.name, join(values, ",")); })
          ->allow_extra_args(false);
    } else {
      app.add_option_function<std::string>(
             flag, [&](const std::string& value) { set_from_flag(settings, option.name, value); })
          ->take_last();
    }
  }
  try {
    app.parse(std::vector<std::string>(words.rbegin(), words.rend()));
  } catch (const CLI::ParseError& error) {
    throw bad_input(fmt::format("{}; see 'lockstep {} --help'", error.what(), command.name));
  }
  bool only_arguments = false;
  for (const std::string& word : app.remaining()) {
    if (word == "--" && !std::exchange(only_arguments, true)) continue;
    const bool is_flag = !only_arguments && word.size() > 1 && word[0] == '-';
    if (is_flag || settings.arguments.size() == command.most_arguments) refuse_word(command, word);
    settings.arguments.push_back(word);
  }
  if (settings.arguments.size() < command.least_arguments) {
    throw bad_input(fmt::format("'lockstep {0}' needs {1}; see 'lockstep {0} --help'", command.name,
                                command.arguments));
  }
  return settings;
}

const Command& find_command(const std::string& name) {
  const auto found = std::ranges::find(commands(), name, &Command::name);
  if (found != commands().end()) return *found;
  std::vector<std::string> names;
  for (const Command& command : commands()) names.push_back(command.name);
  const auto near = nearest(name, names);
  throw bad_input(fmt::format("there is no command '{}'; {}", name,
                              near ? "did you mean " + *near + "?" : "see 'lockstep --help'"));
}

}  // namespace

ExitStatus run_command_line(const std::vector<std::string>& words) {
  if (words.size() < 2) {
    print_err(render_overview());
    return ExitStatus::kBadInput;
  }
  if (words[1] == "--version") {
    print_out("lockstep " + release_version() + "\n");
    return ExitStatus::kDone;
  }
  if (asks_for_help(words[1]) || words[1] == "help") {
    print_out(words.size() > 2 ? render_help(find_command(words[2])) : render_overview());
    return ExitStatus::kDone;
  }
  const Command& command = find_command(words[1]);
  const std::vector<std::string> rest(words.begin() + 2, words.end());
  // What follows "--" may be another program's.
  const std::span own(rest.begin(), std::ranges::find(rest, "--"));
  if (command.takes_raw_words ? rest == std::vector<std::string>{"-h"}
                              : std::ranges::count(own, "-h") > 0) {
    print_out(render_short_help(command));
    return ExitStatus::kDone;
  }
  if (command.takes_raw_words) {
    Settings settings(command.options);
    settings.arguments = rest;
    settings.command_line = without_notify_url(words);
    return command.run(settings);
  }
  if (std::ranges::any_of(own, asks_for_help)) {
    print_out(render_help(command));
    return ExitStatus::kDone;
  }
  Settings settings = read_flags(command, rest);
  settings.command_line = without_notify_url(words);
  for (const std::string& doubt : doubts_about({settings})) print_err("lockstep: " + doubt + "\n");
  return command.run(settings);
}

}  // namespace lockstep
