#include "controller/frontends/fio/file_options.h"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "common/limits.h"
#include "common/text.h"
#include "controller/frontends/fio/block_sizes.h"
#include "controller/frontends/fio/work_options.h"
#include "controller/storage/file_names.h"

namespace lockstep::fio {
namespace {

namespace fs = std::filesystem;

std::string full_path(const std::string& path) {
  std::string full = fs::absolute(path).lexically_normal();
  if (full.size() > 1 && full.ends_with('/')) full.pop_back();
  return full;
}

bool is_device_name(const std::string& path) {
  return path.starts_with("/dev/") && !(path + "/").starts_with("/dev/shm/");
}

// Where a name that begins at the root may lead: a device alone, or else its directory.
std::string target_of(const std::string& path, const FileContext& context) {
  if (is_device_name(path)) return path;
  fs::path directory = fs::path(path.substr(0, path.find('$'))).parent_path();
  std::error_code absent;
  while (!context.has_clients && directory.has_relative_path() && !fs::exists(directory, absent)) {
    directory = directory.parent_path();
  }
  return full_path(directory);
}

struct FileNames {
  // As --file takes each.
  std::vector<std::string> patterns;
  std::vector<std::string> targets;
  uint64_t count = 1;
};

// As a list for `filename`. A file with no room for a block has nothing to measure.
std::string files_beneath(const JobSettings& settings, const FileContext& context) {
  return settings.read("opendir", [&](const std::string& directory) {
    if (context.has_clients)
      throw bad_input("hosts cannot share one list; use 'lockstep files --existing'");
    if (settings.has("filename") || settings.has("directory")) {
      throw bad_input("it names the files; drop filename and directory");
    }
    const uint64_t block = least_block(settings);
    std::vector<std::string> names;
    std::error_code error;
    for (fs::recursive_directory_iterator entry(full_path(directory), error), end;
         !error && entry != end; entry.increment(error)) {
      std::error_code gone;
      if (!fs::is_regular_file(entry->symlink_status(gone)) || entry->file_size(gone) < block)
        continue;
      names.push_back(absl::StrReplaceAll(entry->path().string(), {{":", "\\:"}}));
      if (names.size() > kMaxNamedFiles) {
        throw bad_input("it holds too many files; use 'lockstep files --existing'");
      }
    }
    if (error) throw os_error("read", directory, error.value());
    if (names.empty()) throw bad_input("it holds no file as long as a block");
    std::ranges::sort(names);
    return join(names, ":");
  });
}

std::string name_pattern(const std::string& name, bool starts_with_host, bool has_keywords) {
  std::string pattern = (starts_with_host ? "{host}." : "") + literal_file_name(name);
  if (has_keywords) {
    absl::StrReplaceAll({{"$jobnum", "{worker}"}, {"$filenum", "{file}"}, {"$clientuid", "{host}"}},
                        &pattern);
  }
  return pattern;
}

FileNames file_names(const Job& job, const FileContext& context) {
  const JobSettings& settings = job.settings;
  const bool listed = settings.has("opendir");
  const bool generated = !settings.has("filename") && !listed;
  const char* option = generated ? "filename_format" : "filename";
  const std::string text = listed ? files_beneath(settings, context)
                                  : settings.text(option, "$jobname.$jobnum.$filenum");
  const std::vector<std::string> directories = colon_list(settings.text("directory"));
  const bool prefixed = context.has_clients && settings.is_on("unique_filename", true) &&
                        (generated || !directories.empty()) &&
                        text.find("$clientuid") == std::string::npos;
  FileNames names;
  std::ranges::transform(directories, std::back_inserter(names.targets), full_path);
  for (std::string name : generated ? std::vector{text} : colon_list(text)) {
    if (name == "-") throw settings.mistake(option, "a pipe is no storage; name a file");
    if (generated) name = absl::StrReplaceAll(name, {{"$jobname", job.section}});
    // Under a directory, fio takes every name as relative.
    if (!directories.empty()) name.erase(0, name.find_first_not_of('/'));
    const bool is_rooted = name.starts_with('/') || (directories.empty() && !generated &&
                                                     (name.starts_with("..") || text != name));
    if (is_rooted) name = full_path(name);
    std::string target = is_rooted ? target_of(name, context) : full_path(".");
    if (listed) target = full_path(settings.text("opendir"));
    if (directories.empty() && std::ranges::count(names.targets, target) == 0) {
      names.targets.push_back(target);
    }
    names.patterns.push_back(name_pattern(name, prefixed && !is_rooted, generated));
  }
  if (names.patterns.empty()) throw settings.mistake(option, "it names no file");
  names.count =
      generated ? settings.integer_within("nrfiles", 1, kMaxNamedFiles, 1) : names.patterns.size();
  return names;
}

// Bytes, or a percentage of the file with its sign.
std::string read_portion(const JobSettings& settings, const char* name) {
  const KiloBase base = settings.kilo_base();
  const auto read = [&](const std::string& value) {
    if (!value.ends_with('%')) return std::to_string(read_integer(value, base));
    const uint64_t percent = read_integer(value.substr(0, value.size() - 1));
    if (percent > 100) throw bad_input("a percentage must be at most 100");
    return fmt::format("{}%", percent);
  };
  const std::string portion = settings.read(name, read, "0");
  return portion == "0" || portion == "0%" ? "" : portion;
}

uint64_t bytes_of(const std::string& portion, uint64_t whole) {
  if (portion.empty()) return 0;
  const uint64_t number = std::stoull(portion);
  return portion.ends_with('%') ? (whole / 100 * number) + (whole % 100 * number / 100) : number;
}

// fio's size is that of all of a clone's files together, and is also how much it moves.
void translate_sizes(const JobSettings& settings, uint64_t files, pb::TestSpec& test) {
  auto& options = *test.mutable_options();
  const KiloBase base = settings.kilo_base();
  const auto read_range = [&](const std::string& range) {
    const auto [first, second] = range_ends(range);
    return std::pair<uint64_t, uint64_t>(
        std::minmax({read_integer(first, base), read_integer(second, base)}));
  };
  auto [shortest, longest] = settings.read("filesize", read_range, "0");
  const std::string size = read_portion(settings, "size");
  const bool is_share = size.ends_with('%');
  if (is_share) {
    shortest = bytes_of(size, shortest);
    longest = bytes_of(size, longest);
  }
  const uint64_t total = is_share ? 0 : bytes_of(size, 0);
  const uint64_t each = longest > 0 ? shortest : total / files;
  const uint64_t block = least_block(settings);
  if ((longest > 0 || total > 0) && (each < block || std::max(each, longest) > kMaxFileBytes)) {
    throw settings.mistake(longest > 0 ? "filesize" : "size",
                           fmt::format("each file must hold from one block ({} bytes) to {}", block,
                                       format_bytes(kMaxFileBytes)));
  }
  if (longest > 0) {
    options["file-size"] =
        shortest == longest ? std::to_string(longest) : fmt::format("{}-{}", shortest, longest);
    if (total > 0 && total / files < (shortest + longest) / 2) options["io-size"] = size;
  } else if (total > 0) {
    options["size"] = size;
  } else if (is_share) {
    options["part"] = size;
  }
  const std::string amount = read_portion(settings, "io_size");
  const uint64_t whole = total > 0 ? total : longest * files;
  if (amount.ends_with('%') && whole == 0) {
    throw settings.mistake("io_size", "a percentage needs size or filesize; give one");
  }
  if (bytes_of(amount, whole) > 0) options["io-size"] = std::to_string(bytes_of(amount, whole));
  for (const auto& [option, name] : {std::pair{"offset", "offset"},
                                     {"offset-step", "offset_increment"},
                                     {"offset-align", "offset_align"}}) {
    const std::string portion = read_portion(settings, name);
    if (!portion.empty()) options[option] = portion;
  }
}

void translate_upkeep(const JobSettings& settings, const FileContext& context, pb::TestSpec& test) {
  auto& options = *test.mutable_options();
  const std::string room = settings.choice("fallocate", "native",
                                           {{"native", "allocate"},
                                            {"posix", "allocate"},
                                            {"1", "allocate"},
                                            {"keep", "keep-size"},
                                            {"truncate", "truncate"},
                                            {"none", "none"},
                                            {"0", "none"}});
  if (room != "none" && !settings.is_on("create_on_open")) options["preallocate"] = room;
  if (settings.is_on("overwrite")) options["lay-out"] = "always";
  if (settings.is_on("create_only")) options["lay-out"] = "only";
  if (!settings.is_on("allow_file_create", true)) options["no-create"] = "true";
  if (context.read_only || settings.is_on("verify_only")) options["lay-out"] = "never";
  if (settings.is_on("file_append")) options["append"] = "true";
  if (settings.is_on("unlink") && !context.read_only) options["unlink"] = "true";
  if (settings.is_on("unlink_each_loop") && !workload_of(settings).reads) {
    options["empty-each-loop"] = "true";
  }
}

void translate_file_order(const JobSettings& settings, uint64_t files, pb::TestSpec& test) {
  auto& options = *test.mutable_options();
  const std::vector<std::string> parts =
      split(settings.text("file_service_type", "roundrobin"), ':');
  const std::map<std::string, std::string> orders = {
      {"roundrobin", "in-turn"}, {"sequential", "in-turn"}, {"random", "random"}};
  if (!orders.contains(parts[0])) {
    throw settings.mistake("file_service_type", "use roundrobin, sequential or random");
  }
  if (files == 1) return;
  options["files-per-worker"] = std::to_string(files);
  options["file-order"] = orders.at(parts[0]);
  const uint64_t open = parts[0] == "sequential" ? 1 : settings.integer("openfiles");
  if (open > 0 && open < files) options["open-files"] = std::to_string(open);
  if (parts.size() == 1) return;
  const uint64_t run = settings.read("file_service_type",
                                     [&](const std::string&) { return read_integer(parts[1]); });
  if (run > 1) options["file-run"] = std::to_string(run);
}

}  // namespace

void translate_files(const Job& job, const FileContext& context, pb::TestSpec& test) {
  const FileNames names = file_names(job, context);
  const std::string patterns = join(names.patterns, ":");
  const std::string all = patterns + join(names.targets, "");
  if (printable(all) != all) {
    throw bad_input(job.origin + ": a file's name must be UTF-8 with no control characters");
  }
  test.mutable_targets()->Assign(names.targets.begin(), names.targets.end());
  (*test.mutable_options())["file"] = patterns;
  translate_sizes(job.settings, names.count, test);
  translate_upkeep(job.settings, context, test);
  translate_file_order(job.settings, names.count, test);
  const auto devices = std::ranges::count_if(names.targets, is_device_name);
  if (names.count > 1 && devices == 0) (*test.mutable_options())["open-on-clock"] = "true";
  if (job.settings.is_on("fill_device") && devices < std::ssize(names.targets)) {
    throw job.settings.mistake("fill_device",
                               "a file system is never filled up; give a size instead");
  }
}

}  // namespace lockstep::fio
