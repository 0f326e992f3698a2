#include "controller/cli/explain.h"

#include <fmt/format.h>

#include "common/console.h"
#include "common/text.h"
#include "controller/analysis/glossary.h"
#include "controller/model/nearest.h"

namespace lockstep {
namespace {

constexpr size_t kWidth = 80;

// Of one kind, or of all.
std::string list_terms(const std::string& only) {
  std::vector<std::pair<std::string_view, std::vector<std::string>>> kinds;
  for (const Term& term : glossary()) {
    if (!only.empty() && !only.starts_with(term.kind)) continue;
    if (kinds.empty() || kinds.back().first != term.kind) kinds.push_back({term.kind, {}});
    kinds.back().second.emplace_back(term.word);
  }
  std::string text;
  for (const auto& [kind, words] : kinds)
    text += fmt::format("The {}s:\n{}\n", kind, wrapped("  ", join(words, ", "), 2, kWidth));
  return text + "'lockstep explain WORD' says what one of them means.\n";
}

// A result's JSON, a table and a sentence each write a word in their own way.
std::string spelling_of(std::string_view word) {
  return with_dashes(join(split_words(lower_case(word)), "-"));
}

ExitStatus explain(const Settings& settings) {
  const std::string asked = spelling_of(join(settings.arguments, " "));
  const auto names_kind = [&](const Term& term) {
    return asked == term.kind || asked == fmt::format("{}s", term.kind);
  };
  if (asked.empty() || std::ranges::any_of(glossary(), names_kind)) {
    print_out(list_terms(asked));
    return ExitStatus::kDone;
  }
  std::vector<std::string> entries;
  std::vector<std::string> words;
  for (const Term& term : glossary()) {
    if (words.emplace_back(spelling_of(term.word)) != asked) continue;
    entries.push_back(
        fmt::format("{} (a {})\n", term.word, term.kind) + wrapped("  ", term.meaning, 2, kWidth) +
        (term.advice.empty() ? "" : wrapped("  What to do: ", term.advice, 2, kWidth)));
  }
  if (entries.empty()) {
    const auto near = nearest(asked, words);
    throw bad_input(
        fmt::format("there is no entry for '{}'; {}", printable(asked.substr(0, 60)),
                    near ? "did you mean " + *near + "?" : "'lockstep explain' lists them"));
  }
  print_out(join(entries, "\n"));
  return ExitStatus::kDone;
}

}  // namespace

Command explain_command() {
  return {
      .name = "explain",
      .summary = "Say what a finding, a limit, a source or a column means, and what to do",
      .arguments = "[WORD]",
      .most_arguments = 3,
      .examples = {"lockstep explain server-cached", "lockstep explain p99", "lockstep explain"},
      .run = explain};
}

}  // namespace lockstep
