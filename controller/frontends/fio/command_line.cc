#include "controller/frontends/fio/command_line.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <utility>

#include "common/error.h"
#include "common/files.h"
#include "common/text.h"
#include "controller/frontends/fio/option_table.h"
#include "controller/model/nearest.h"

namespace lockstep::fio {
namespace {

constexpr const char* kUsage = R"(lockstep fio [FLAGS] [JOB OPTIONS] JOBFILE...

Runs fio's jobs on one host or many, and prints what fio would. '-' reads a job from standard input.

  --name=NAME --OPTION=VALUE  A job on the command line; --cmdhelp lists the options
  --section=NAME              Run only this section; may be repeated
  --client=HOST[,PORT]|FILE   Run on these agents
  --output=FILE               Write the report there
  --output-format=LIST        normal, terse, json, json+
  --minimal, --terse-version  Terse output, of version 2 to 5
  --parse-only, --showcmd     Check the jobs, or print them as a command; run nothing
  --readonly                  Refuse a job that writes
  --overwrite PATH            Allow writing to a file or device that Lockstep did not make

The flags for hosts and outputs work as in 'lockstep run --help': --hosts, --launch, --html and so on.

  lockstep fio job.fio --hosts 'node[01-64]' --launch ssh --push
  lockstep fio --name=iops --directory=/mnt/data --size=1g --rw=randread --direct=1
)";

enum class Takes : uint8_t { kNothing, kValue, kValueAfterEquals };

// fio's flags that are no job option. Those that read_flag passes over only change what fio shows
// while it runs, or how much memory it takes.
const std::map<std::string, Takes>& program_flags() {
  static const std::map<std::string, Takes> kFlags = {
      {"help", Takes::kNothing},
      {"version", Takes::kNothing},
      {"cmdhelp", Takes::kValueAfterEquals},
      {"enghelp", Takes::kValueAfterEquals},
      {"parse-only", Takes::kNothing},
      {"showcmd", Takes::kNothing},
      {"readonly", Takes::kNothing},
      {"minimal", Takes::kNothing},
      {"append-terse", Takes::kNothing},
      {"output", Takes::kValue},
      {"output-format", Takes::kValue},
      {"terse-version", Takes::kValue},
      {"section", Takes::kValue},
      {"client", Takes::kValue},
      {"eta", Takes::kValue},
      {"eta-newline", Takes::kValue},
      {"eta-interval", Takes::kValue},
      {"status-interval", Takes::kValue},
      {"idle-prof", Takes::kValue},
      {"alloc-size", Takes::kValue},
      {"max-jobs", Takes::kValue},
      {"warnings-fatal", Takes::kNothing},
  };
  return kFlags;
}

bool is_refused_flag(const std::string& name) {
  return std::ranges::count(
             split_words("daemonize remote-config debug bandwidth-log trigger trigger-file "
                         "trigger-timeout trigger-remote inflate-log crctest cpuclock-test "
                         "merge-blktrace-only aux-path"),
             name) > 0;
}

// From fio's "ip:HOST,PORT".
std::string client_host(std::string_view client) {
  for (const std::string_view scheme : {"ip:", "ip6:"}) {
    if (client.starts_with(scheme)) client.remove_prefix(scheme.size());
  }
  const std::vector<std::string> parts = split(client, ',');
  if (parts.size() > 2 || parts[0].empty() || client.starts_with("sock:")) {
    throw bad_input(fmt::format("'{}' is no client; write HOST or HOST,PORT", client));
  }
  if (parts.size() == 1) return parts[0];
  const bool is_ipv6 = parts[0].find(':') != std::string::npos;
  return is_ipv6 ? fmt::format("[{}]:{}", parts[0], parts[1]) : join(parts, ":");
}

std::vector<std::string> client_hosts(const std::string& value) {
  std::error_code absent;
  if (!std::filesystem::is_regular_file(value, absent)) return {client_host(value)};
  std::string text = read_file(value, 16 * kMiB);
  text = std::string(without_bom(text));
  std::vector<std::string> hosts;
  for (const std::string& line : split(text, '\n')) {
    for (const std::string& word : split_words(line.substr(0, line.find('#')))) {
      hosts.push_back(client_host(word));
    }
  }
  if (hosts.empty()) throw bad_input(value + " names no host; put one on each line");
  return hosts;
}

class FlagReader {
 public:
  FlagReader(const std::vector<std::string>& words, const Options& native)
      : words_(words), native_(native) {
    call_.sections.push_back({"global", kOrigin, {}});
  }

  Invocation read() {
    while (next_ < words_.size()) {
      const std::string& word = words_[next_++];
      if (word.size() > 1 && word[0] == '-') {
        read_word(word.substr(word[1] == '-' ? 2 : 1));
      } else {
        call_.job_files.push_back({word, latest_clients_});
        clients_are_used_ = true;
      }
    }
    // A job file may also stand before the clients that run it.
    for (JobSource& file : call_.job_files) {
      if (file.clients.empty()) file.clients = call_.clients;
    }
    if (call_.formats.empty()) call_.formats = {Format::kNormal};
    if (append_terse_) call_.formats.insert(Format::kTerse);
    if (words_.empty()) throw bad_input("no job was given; see 'lockstep fio --help'");
    return std::move(call_);
  }

 private:
  static constexpr const char* kOrigin = "the command line";

  void read_word(const std::string& word) {
    const size_t equals = word.find('=');
    name_ = full_name(word.substr(0, equals));
    value_.reset();
    if (equals != std::string::npos) value_ = word.substr(equals + 1);
    const JobOption* option = find_job_option(name_);
    const auto own = std::ranges::find(native_, name_, &Option::name);
    if (name_ == "server" && !value_ &&
        (next_ == words_.size() || words_[next_].starts_with('-'))) {
      throw bad_input(
          "--server is refused as fio's daemon; run lockstep-agent, or give the address of "
          "'lockstep serve'");
    }
    if (program_flags().contains(name_)) {
      if (program_flags().at(name_) == Takes::kValue) need_value();
      read_flag(value_.value_or(""));
    } else if (own != native_.end() &&
               (option == nullptr || option->fate == JobOption::Fate::kRefused)) {
      call_.native.emplace_back(
          name_, own->kind == Option::Kind::kFlag ? value_.value_or("true") : need_value());
    } else if (is_refused_flag(name_)) {
      throw bad_input(fmt::format("--{} is refused: Lockstep has nothing like it; drop it", name_));
    } else {
      read_job_option(option);
    }
  }

  // Like fio, it takes the start of a name for the name, where only one begins so.
  std::string full_name(const std::string& given) const {
    if (given == "h" || given == "v") return given == "h" ? "help" : "version";
    std::vector<std::string> names = job_option_names();
    for (const auto& [name, takes] : program_flags()) names.push_back(name);
    std::vector<std::string> longer;
    std::ranges::copy_if(names, std::back_inserter(longer),
                         [&](const std::string& name) { return name.starts_with(given); });
    for (const Option& option : native_) names.push_back(option.name);
    if (std::ranges::count(names, given) > 0 || is_refused_flag(given)) return given;
    if (longer.size() == 1) return longer[0];
    // An option of an engine that we lack is best explained by that engine's refusal.
    const auto near = nearest(given, names);
    if (!near || find_job_option(*near) != nullptr) return given;
    throw bad_input(fmt::format("there is no flag --{}; did you mean --{}?", given, *near));
  }

  const std::string& need_value() {
    if (!value_ && next_ == words_.size()) throw bad_input("--" + name_ + " needs a value");
    if (!value_) value_ = words_[next_++];
    return *value_;
  }

  void read_job_option(const JobOption* option) {
    using Type = JobOption::Type;
    const Type type = option != nullptr ? option->type : Type::kOptionalText;
    const auto is_bit = [](const std::string& word) { return word == "0" || word == "1"; };
    const std::string following = next_ < words_.size() ? words_[next_] : "-";
    const bool follows = type == Type::kSwitch ? is_bit(following) : type != Type::kOptionalText;
    if (follows || (name_ == "overwrite" && !following.starts_with('-'))) need_value();
    // fio has a switch of the same name.
    if (name_ == "overwrite" && value_ && !is_bit(*value_)) {
      call_.overwritable.push_back(*value_);
      return;
    }
    if (name_ == "name") call_.sections.push_back({expand(*value_), kOrigin, {}});
    if (name_ == "name" && call_.sections.back().is_global()) return;
    call_.sections.back().settings.push_back({name_, value_, kOrigin});
  }

  void read_flag(const std::string& value) {
    if (name_ == "help") call_.answer = kUsage;
    if (name_ == "version") call_.answer = std::string(kVersion) + "\n";
    if (name_ == "cmdhelp") call_.answer = describe_job_options(value_.value_or("all"));
    if (name_ == "enghelp") call_.answer = describe_engines();
    if (name_ == "parse-only") call_.parse_only = true;
    if (name_ == "showcmd") call_.show_command = true;
    if (name_ == "idle-prof") call_.shows_idleness = true;
    if (name_ == "readonly") call_.read_only = true;
    if (name_ == "minimal") call_.formats = {Format::kTerse};
    if (name_ == "append-terse") append_terse_ = true;
    if (name_ == "output") call_.output = value;
    if (name_ == "output-format") read_formats(value);
    if (name_ == "section") call_.only_sections.insert(value);
    if (name_ == "client") add_clients(value);
    if (name_ == "terse-version") {
      if (value.size() != 1 || value < "2" || value > "5") {
        throw bad_input("--terse-version must be 2, 3, 4 or 5");
      }
      call_.terse_version = parse_count(value);
    }
  }

  void read_formats(const std::string& list) {
    static const std::map<std::string, Format> kFormats = {
        {"normal", Format::kNormal}, {"terse", Format::kTerse},    {"minimal", Format::kTerse},
        {"csv", Format::kTerse},     {"json+", Format::kJsonPlus}, {"json", Format::kJson}};
    call_.formats.clear();
    for (const std::string& word : split(list, ',')) {
      if (!kFormats.contains(word)) {
        throw bad_input(fmt::format("'{}' is no format; use normal, terse, json or json+", word));
      }
      call_.formats.insert(kFormats.at(word));
    }
  }

  void add_clients(const std::string& value) {
    if (std::exchange(clients_are_used_, false)) latest_clients_.clear();
    for (const std::string& host : client_hosts(value)) {
      latest_clients_.push_back(host);
      if (known_clients_.insert(host).second) call_.clients.push_back(host);
    }
  }

  const std::vector<std::string>& words_;
  const Options& native_;
  size_t next_ = 0;
  std::string name_;
  std::optional<std::string> value_;

  Invocation call_;
  std::vector<std::string> latest_clients_;
  std::set<std::string> known_clients_;
  bool clients_are_used_ = false;
  bool append_terse_ = false;
};

}  // namespace

Invocation read_command_line(const std::vector<std::string>& words, const Options& native) {
  return FlagReader(words, native).read();
}

}  // namespace lockstep::fio
