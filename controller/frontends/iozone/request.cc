#include "controller/frontends/iozone/request.h"

#include <fmt/format.h>

#include <filesystem>

#include "common/error.h"
#include "common/text.h"
#include "controller/frontends/iozone/flags.h"
#include "controller/frontends/iozone/operands.h"
#include "controller/frontends/iozone/rules.h"

namespace lockstep::iozone {
namespace {

// Reads words as getopt does, and makes what sense it can of those that getopt would skip.
class WordReader {
 public:
  explicit WordReader(Request& request) : request_(request), words_(request.words) {}

  void read_all() {
    while (next_ < words_.size()) {
      const std::string word = mend_dash(words_[next_++]);
      if (word.starts_with("--")) {
        read_long_option(word);
      } else if (is_flag(word)) {
        read_flags(word);
      } else {
        read_stray(word);
      }
    }
  }

 private:
  static bool is_flag(const std::string& word) { return word.size() > 1 && word[0] == '-'; }

  // Web pages turn a hyphen into a dash, and people drop the one before a plus.
  std::string mend_dash(const std::string& word) {
    std::string mended = word;
    for (const std::string_view dash : {"\u2013", "\u2014", "\u2212"}) {
      if (word.starts_with(dash)) mended = "-" + word.substr(dash.size());
    }
    if (word.size() == 2 && word[0] == '+' && find_flag(word) != nullptr) mended = "-" + word;
    if (mended != word) warn(fmt::format("{} is taken as {}", word, mended));
    return mended;
  }

  void read_long_option(const std::string& word) {
    const size_t equals = word.find('=');
    const std::string name = word.substr(2, equals - 2);
    if (name == "help" || name == "version") {
      request_.given.insert(name.substr(0, 1));
    } else if (name == "dry-run") {
      request_.given.insert(name);
    } else if (name == "json" || name == "html" || name == "csv" || name == "xlsx" ||
               name == "save-plan") {
      request_.outputs[name] =
          equals == std::string::npos ? take_operand("-" + name, "FILE") : word.substr(equals + 1);
    } else if (name == "insecure" || name == "detach") {
      request_.service_options.emplace_back(name, "true");
    } else if (name == "server" || name == "key" || name == "hosts" || name == "label" ||
               name == "title") {
      request_.service_options.emplace_back(name, equals == std::string::npos
                                                      ? take_operand("-" + name, "VALUE")
                                                      : word.substr(equals + 1));
    } else if (!name.empty()) {
      throw bad_input(fmt::format("--{} is not an option in IOzone mode; see 'iozone -h'", name));
    }
  }

  void read_flags(const std::string& word) {
    for (size_t at = 1; at < word.size();) {
      const std::string name = word.substr(at, word[at] == '+' ? 2 : 1);
      at += name.size();
      const Flag* flag = find_flag(name);
      if (flag == nullptr) throw bad_input(refusal_of(name));
      if (flag->operand.empty()) {
        apply(*flag, "");
        continue;
      }
      if (at == word.size() && takes_as_zero(*flag)) return;
      std::string operand = at < word.size() ? word.substr(at) : take_operand(name, flag->operand);
      if (flag->operand == "SIZE" && next_ < words_.size() && is_size_unit(words_[next_])) {
        operand += words_[next_++];
        warn(fmt::format("the separate unit is taken as part of -{} {}", name, operand));
      }
      apply(*flag, mend_operand(*flag, operand));
      return;
    }
  }

  static bool takes_number(const Flag& flag) {
    return flag.operand == "N" || flag.operand == "PERCENT" || flag.operand == "SECONDS" ||
           flag.operand == "BYTES";
  }

  static bool understands(const Flag& flag, const std::string& operand) {
    try {
      Request trial;
      flag.apply(trial, operand);
      return true;
    } catch (const Error&) {
      return false;
    }
  }

  // IOzone reads the next flag as the number 0, which for some is the default: "-t -T".
  bool takes_as_zero(const Flag& flag) {
    if (next_ == words_.size() || !is_flag(words_[next_])) return false;
    if (!takes_number(flag) && flag.operand != "SIZE") return false;
    if (!understands(flag, "0")) return false;
    warn(fmt::format(
        "-{0} lacks its operand, and is taken as -{0} 0, as in IOzone; {1} still counts", flag.name,
        words_[next_]));
    apply(flag, "0");
    return true;
  }

  // IOzone reads a number as far as its digits go: "-i4-".
  std::string mend_operand(const Flag& flag, const std::string& operand) {
    const size_t digits = std::min(operand.find_first_not_of("0123456789"), operand.size());
    if (digits == 0 || (!takes_number(flag) && flag.operand != "SIZE")) return operand;
    if (understands(flag, operand)) return operand;
    // A size keeps its unit, and a list of tests its commas.
    std::string mended = operand.substr(0, operand.find_last_not_of("-,;.") + 1);
    if (takes_number(flag) && !understands(flag, mended)) mended = operand.substr(0, digits);
    if (!understands(flag, mended)) return operand;
    warn(fmt::format("-{0} {1} is taken as -{0} {2}", flag.name, operand, mended));
    return mended;
  }

  std::string take_operand(const std::string& name, std::string_view what) {
    // A file called "-e" is far likelier a forgotten operand.
    if (next_ == words_.size() || words_[next_].empty() || is_flag(words_[next_])) {
      throw bad_input(fmt::format("-{0} lacks its operand; write -{0} {1}", name, what));
    }
    return words_[next_++];
  }

  void apply(const Flag& flag, const std::string& operand) {
    last_flag_ = flag.name;
    request_.given.emplace(flag.name);
    if (!flag.echo.empty()) request_.echoes.emplace_back(flag.echo);
    try {
      if (flag.apply) flag.apply(request_, operand);
    } catch (const Error& error) {
      throw bad_input(fmt::format("-{} {}: {}", flag.name, operand, error.what()));
    }
  }

  void read_stray(const std::string& word) {
    const bool number = !word.empty() && word.find_first_not_of("0123456789") == std::string::npos;
    std::error_code unreadable;
    if (last_flag_ == "F" && !word.empty()) {
      apply(*find_flag("F"), word);
    } else if (last_flag_ == "i" && number) {
      warn(fmt::format("the stray word {0} is taken as -i {0}", word));
      apply(*find_flag("i"), word);
    } else if (request_.directory == "." && std::filesystem::is_directory(word, unreadable)) {
      request_.directory = word;
    } else {
      warn(fmt::format("the stray word '{}' is ignored", word));
    }
  }

  void warn(std::string text) { request_.warnings.push_back(std::move(text)); }

  Request& request_;
  const std::vector<std::string>& words_;
  size_t next_ = 0;
  std::string_view last_flag_;
};

}  // namespace

Request parse_request(const std::vector<std::string>& words) {
  if (words.empty()) throw bad_input("no flags were given; try 'iozone -a', or see 'iozone -h'");
  Request request;
  request.words = words;
  WordReader(request).read_all();
  if (!request.has("h") && !request.has("v")) apply_rules(request);
  return request;
}

}  // namespace lockstep::iozone
