#include "controller/frontends/fio/job_file.h"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "common/error.h"
#include "common/files.h"
#include "common/text.h"
#include "common/units.h"
#include "controller/frontends/fio/numbers.h"

namespace lockstep::fio {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxJobFileBytes = 4 * kMiB;
// With all that is included, however often.
constexpr size_t kMaxJobTextBytes = 16 * kMiB;
constexpr size_t kMaxIncludes = 10'000;
constexpr size_t kMaxIncludeDepth = 32;

class JobReader {
 public:
  void read(std::string_view text, const std::string& path) {
    text = without_bom(text);
    if (text.find('\0') != std::string_view::npos) {
      throw bad_input(path + " is binary or UTF-16; save the job as UTF-8 text");
    }
    bytes_ += text.size();
    open_.push_back(path);
    size_t number = 0;
    for (const std::string& line : split(text, '\n')) {
      ++number;
      const std::string_view said =
          trim(std::string_view(line).substr(0, line.find_first_of(";#")));
      if (!said.empty()) read_line(said, fmt::format("{}:{}", path, number));
    }
    open_.pop_back();
  }

  std::vector<Section> sections;

 private:
  void read_line(std::string_view line, const std::string& origin) {
    const auto refuse = [&](const std::string& why) { return bad_input(origin + ": " + why); };
    if (line.starts_with('[')) {
      if (!line.ends_with(']') || line.size() == 2) throw refuse("a section begins with [NAME]");
      if (open_.size() > 1) throw refuse("an included file cannot hold a section; move it out");
      sections.push_back({std::string(line.substr(1, line.size() - 2)), origin, {}});
      return;
    }
    if (sections.empty()) throw refuse("this is in no section; put [global] or [NAME] above it");
    if (line.starts_with("include ") || line.starts_with("include\t")) {
      include(std::string(trim(line.substr(std::string_view("include").size()))), origin);
      return;
    }
    const size_t equals = line.find('=');
    Setting setting{.name = std::string(trim(line.substr(0, equals))), .origin = origin};
    if (equals != std::string_view::npos) setting.value = trim(line.substr(equals + 1));
    sections.back().settings.push_back(std::move(setting));
  }

  void include(const std::string& name, const std::string& origin) {
    std::string path;
    std::string text;
    try {
      std::error_code absent;
      path = expand(name);
      if (!fs::exists(path, absent)) path = fs::path(open_.back()).parent_path() / path;
      if (std::ranges::any_of(open_, [&](auto& up) { return fs::equivalent(up, path, absent); })) {
        throw bad_input(path + " includes itself; break the loop");
      }
      if (++includes_ > kMaxIncludes || bytes_ > kMaxJobTextBytes ||
          open_.size() > kMaxIncludeDepth) {
        throw bad_input("too much is included; include fewer files");
      }
      text = read_file(path, kMaxJobFileBytes);
    } catch (const Error& error) {
      throw bad_input(origin + ": " + error.what());
    }
    sections.back().included.push_back(path);
    read(text, path);
  }

  std::vector<std::string> open_;
  size_t includes_ = 0;
  size_t bytes_ = 0;
};

std::string expand_variables(const std::string& value) {
  std::string expanded;
  size_t done = 0;
  for (size_t open = 0; (open = value.find("${", done)) != std::string::npos;) {
    const size_t close = value.find('}', open);
    if (close == std::string::npos) break;
    const char* found = std::getenv(value.substr(open + 2, close - open - 2).c_str());
    expanded += value.substr(done, open - done) + (found != nullptr ? found : "");
    if (expanded.size() > kMaxJobFileBytes) throw bad_input("its variables make it too long");
    done = close + 1;
  }
  return expanded + value.substr(done);
}

}  // namespace

std::vector<Section> parse_job_text(std::string_view text, const std::string& path) {
  JobReader reader;
  reader.read(text, path);
  return std::move(reader.sections);
}

std::vector<Section> read_job_file(const std::string& path) {
  const bool piped = path == "-";
  return parse_job_text(read_file(piped ? "/dev/stdin" : path, kMaxJobFileBytes),
                        piped ? "standard input" : path);
}

std::string expand(const std::string& value) {
  if (value.find('$') == std::string::npos) return value;
  std::string expanded = expand_variables(value);
  const auto page = static_cast<uint64_t>(::sysconf(_SC_PAGESIZE));
  const int keywords =
      absl::StrReplaceAll({{"$pagesize", std::to_string(page)},
                           {"$mb_memory", std::to_string(::sysconf(_SC_PHYS_PAGES) * page / kMiB)},
                           {"$ncpus", std::to_string(::sysconf(_SC_NPROCESSORS_ONLN))}},
                          &expanded);
  const bool is_arithmetic =
      keywords > 0 && !expanded.starts_with('(') &&
      expanded.find_first_not_of("0123456789.+-*/%^() ") == std::string::npos;
  return is_arithmetic ? std::to_string(evaluate(expanded)) : expanded;
}

}  // namespace lockstep::fio
