#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

// What a URL may carry after its question mark: a number, unless it has a reader.
struct UrlOption {
  std::string_view name;
  uint32_t least = 0;
  uint32_t most = INT32_MAX;
  // One that has a default only chooses how the same files are reached.
  std::optional<uint32_t> fallback;
  std::string_view advice;
  // For a word: gives its one spelling, or throws bad_input.
  std::string (*read_word)(std::string_view) = nullptr;
};

// What a kind of target can do. The controller refuses and judges by it.
struct TargetKind {
  // Empty for a path.
  std::string_view scheme;
  // The agent's own client, which takes the place of an engine.
  std::string_view client;
  // The kernel serves it, so it has engines, locks and a mount to remount.
  bool is_mounted = false;
  bool has_client_cache = false;
  // Files may lie at names that the user chose.
  bool has_named_files = false;
  // Each file is written whole and is stable at once, and there are no directories.
  bool holds_objects = false;
  // For `disk`. A kernel reads ahead and writes behind; a client that does not would leave the link
  // and the server's disks idle for each round trip, with one call at a time.
  uint32_t usual_depth = 1;
  // What a URL's path names, and the option that its port stands for.
  std::string_view path_word = "path";
  std::string_view port_option = "port";
  std::span<const UrlOption> options;

  bool is_url() const { return !scheme.empty(); }
};

inline constexpr auto kNfsOptions =
    std::to_array<UrlOption>({{"version", 3, 4, 3, "; for 4.1 or 4.2, mount the export"},
                              {"gid"},
                              {"mountport", 1, UINT16_MAX},
                              {"nfsport", 1, UINT16_MAX},
                              {"uid"}});

// URLs with semicolons between them, or commas.
std::string read_endpoints(std::string_view text);
std::string read_region(std::string_view text);
std::string read_addressing(std::string_view text);
std::string read_payload(std::string_view text);
inline constexpr auto kS3Options =
    std::to_array<UrlOption>({{.name = "endpoint", .read_word = read_endpoints},
                              {.name = "region", .read_word = read_region},
                              {.name = "addressing", .read_word = read_addressing},
                              {.name = "payload", .read_word = read_payload}});
// S3 refuses a smaller part, unless it is an object's last, and an object of more.
inline constexpr uint64_t kLeastPartBytes = 5 << 20;
inline constexpr uint64_t kUsualPartBytes = 8 << 20;
inline constexpr uint64_t kMostParts = 10'000;

// Each SCHEME has an open_SCHEME_volume in agent/targets/.
// clang-format off
#define LOCKSTEP_URL_KINDS(KIND) \
  KIND(nfs, .client = "libnfs", .usual_depth = 4, .path_word = "export", .port_option = "nfsport", .options = kNfsOptions) \
  KIND(s3, .client = "s3", .holds_objects = true, .usual_depth = 4, .path_word = "bucket", .options = kS3Options)
// clang-format on

// That of a path comes first.
std::span<const TargetKind> target_kinds();
const TargetKind& kind_of(std::string_view target);

// A path, or SCHEME://server[:port]/path[?name=value&…]
struct Target {
  const TargetKind* kind = nullptr;
  // In lower case, and without brackets. For objects, it is the bucket.
  std::string server;
  // That of a URL has no "." or ".." and no slash to spare.
  std::string path;
  // Those that are not at their default.
  std::map<std::string, uint32_t> options;
  std::map<std::string, std::string> words;

  // 0 where it has no value and no default.
  uint32_t option(const std::string& name) const;
  // Empty where it has none.
  std::string word(const std::string& name) const {
    return words.contains(name) ? words.at(name) : "";
  }
  std::vector<std::string> endpoints() const;
  // Whether `other` lies at or beneath this, on the same ports or endpoints and as the same user.
  bool covers(const Target& other) const;
  // The one spelling of this target.
  std::string text() const;
};

// Throws bad_input.
Target parse_target(std::string_view text);
// The URLs among the values of --allow. An http or https one is an endpoint for every bucket.
std::vector<Target> allowed_urls(const std::vector<std::string>& allowed);
bool is_endpoint(std::string_view text);

}  // namespace lockstep
