#include "controller/report/redact.h"

#include <arpa/inet.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <string>

namespace lockstep {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

// What is not listed here is left out, so a fact that is added later stays private.
bool is_public_fact(const std::string& name) {
  static const std::set<std::string> kFacts = {
      "cpu.architecture", "cpu.count",      "cpu.model",   "memory.total",
      "nfs.nconnect",     "nfs.rsize",      "nfs.version", "nfs.wsize",
      "nic.mtu",          "nic.speed_mbit", "numa.nodes",  "target.file_system"};
  return kFacts.contains(name);
}

bool is_public_plan_option(const std::string& name) {
  return name == "answer" || name == "interval" || name == "note" || name == "title";
}

// These hold only Lockstep's own words, which a host may happen to be called too.
bool holds_own_words(const FieldDescriptor& field) {
  static const std::set<std::string, std::less<>> kFields = {
      "code",   "condition", "family",  "headline", "key",  "marks",  "run_id", "source",
      "status", "started",   "version", "test",     "unit", "x_unit", "y_unit"};
  return kFields.contains(field.name());
}

bool is_ip_address(const std::string& text) {
  std::array<unsigned char, 16> bytes{};
  return ::inet_pton(AF_INET, text.c_str(), bytes.data()) == 1 ||
         ::inet_pton(AF_INET6, text.c_str(), bytes.data()) == 1;
}

// "host" from "user@host:7440", "[host]:7440", "host/24" or "host%eth0".
std::string bare_host(std::string word) {
  word.erase(0, word.find('@') + 1);
  if (word.starts_with('[')) word = word.substr(1, word.find(']') - 1);
  if (std::ranges::count(word, ':') == 1) word.erase(word.find(':'));
  return word.substr(0, word.find_first_of("/%"));
}

class Redactor {
 public:
  explicit Redactor(const pb::Result& result) {
    for (int place = 0; place < result.hosts_size(); ++place) {
      const pb::HostInfo& host = result.hosts(place);
      const std::string alias = fmt::format("host-{}", place + 1);
      aliases_[host.name()] = alias;
      aliases_.try_emplace(bare_host(host.name()), alias);
      for (const auto& [name, fact] : host.inventory()) {
        if (name == "host.name") aliases_.try_emplace(fact, alias);
        if (name == "kernel.release") aliases_.try_emplace(fact, "[kernel]");
        if (name.ends_with(".server") || name.ends_with(".address"))
          aliases_.try_emplace(fact, "[server]");
      }
    }
    for (const pb::TestSpec& test : result.plan().tests()) {
      for (const std::string& target : test.targets()) {
        if (target.size() > 1) targets_.insert(target);
        const size_t server = target.find("://");
        if (server != std::string::npos)
          aliases_.try_emplace(bare_host(target.substr(server + 3)), "[server]");
      }
    }
    aliases_.erase("");
  }

  void scrub(Message& message) const {
    const auto& reflection = *message.GetReflection();
    std::vector<const FieldDescriptor*> fields;
    reflection.ListFields(message, &fields);
    for (const FieldDescriptor* field : fields) {
      const bool is_message = field->cpp_type() == FieldDescriptor::CPPTYPE_MESSAGE;
      const bool is_text =
          field->cpp_type() == FieldDescriptor::CPPTYPE_STRING && !holds_own_words(*field);
      if (!field->is_repeated()) {
        if (is_message) scrub(*reflection.MutableMessage(&message, field));
        if (is_text)
          reflection.SetString(&message, field, scrubbed(reflection.GetString(message, field)));
        continue;
      }
      for (int i = 0; (is_message || is_text) && i < reflection.FieldSize(message, field); ++i) {
        if (is_message) scrub(*reflection.MutableRepeatedMessage(&message, field, i));
        if (!is_text) continue;
        reflection.SetRepeatedString(&message, field, i,
                                     scrubbed(reflection.GetRepeatedString(message, field, i)));
      }
    }
  }

 private:
  std::string scrubbed(std::string text) const {
    if (aliases_.contains(text)) return aliases_.at(text);
    // A target may hold spaces, so it is first made one word.
    for (const std::string& target : targets_) {
      for (size_t at = 0; target.find_first_of(kBreaks) != std::string::npos &&
                          (at = text.find(target, at)) != std::string::npos;
           ++at) {
        text.replace(at, target.size(), "/_");
      }
    }
    std::string clean;
    for (size_t from = 0; from < text.size();) {
      const size_t to = std::min(text.find_first_of(kBreaks, from), text.size());
      std::string_view word = std::string_view(text).substr(from, to - from);
      while (word.ends_with('.') || (word.ends_with(':') && !word.ends_with("::")))
        word.remove_suffix(1);
      clean += replacement_of(std::string(word));
      clean += text.substr(from + word.size(), to + 1 - from - word.size());
      from = to + 1;
    }
    return clean;
  }

  std::string replacement_of(const std::string& word) const {
    if (aliases_.contains(word)) return aliases_.at(word);
    if ((word.size() > 1 && word[0] == '/') || word.find(":/") != std::string::npos)
      return "[path]";
    const std::string host = bare_host(word);
    if (aliases_.contains(host)) return aliases_.at(host);
    return is_ip_address(host) ? "[address]" : word;
  }

  static constexpr std::string_view kBreaks = " ,;()'\"=<>|";

  std::map<std::string, std::string> aliases_;
  std::set<std::string> targets_;
};

template <typename Keeps>
void keep_entries(google::protobuf::Map<std::string, std::string>& table, Keeps keeps) {
  for (auto entry = table.begin(); entry != table.end();) {
    entry = keeps(entry->first) ? std::next(entry) : table.erase(entry);
  }
}

// A service records who submitted a run, and who cancelled it.
void forget_users(pb::Result& result) {
  for (std::string& note : *result.mutable_notes()) {
    if (note.starts_with("Submitted by ")) note = "Submitted by [user].";
  }
  for (pb::RunError& error : *result.mutable_errors()) {
    if (error.message().starts_with("cancelled by ")) error.set_message("cancelled by [user]");
  }
}

}  // namespace

pb::Result redacted(pb::Result result) {
  const Redactor redactor(result);
  result.clear_command();
  result.clear_labels();
  forget_users(result);
  std::map<std::string, size_t> machines;
  for (pb::HostInfo& host : *result.mutable_hosts()) {
    const size_t machine =
        machines.try_emplace(host.machine_id(), machines.size() + 1).first->second;
    host.set_machine_id(fmt::format("machine-{}", machine));
    host.clear_labels();
    keep_entries(*host.mutable_inventory(), is_public_fact);
  }
  if (result.has_plan()) {
    keep_entries(*result.mutable_plan()->mutable_options(), is_public_plan_option);
    for (pb::TestSpec& test : *result.mutable_plan()->mutable_tests()) {
      test.clear_on();
      keep_entries(*test.mutable_options(),
                   [](const std::string& name) { return !name.starts_with("observe"); });
    }
  }
  for (pb::Measurement& figure : *result.mutable_results()) {
    figure.mutable_method()->erase("driver");
    for (pb::Finding& finding : *figure.mutable_findings()) {
      // What follows the semicolon quotes the inventories.
      std::string& message = *finding.mutable_message();
      if (finding.code().starts_with("slow-")) message = message.substr(0, message.find(';'));
      if (finding.code() == "mount-differs") message = "the hosts' mounts differ";
    }
  }
  redactor.scrub(result);
  return result;
}

}  // namespace lockstep
