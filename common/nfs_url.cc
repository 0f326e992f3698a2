#include "common/nfs_url.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <filesystem>

#include "common/address.h"
#include "common/error.h"
#include "common/text.h"

namespace lockstep {
namespace {

constexpr std::string_view kNfsScheme = "nfs://";

Error bad_nfs_url(std::string_view url, std::string_view why) {
  return bad_input(fmt::format("'{}' {}", printable(url), why));
}

void read_url_option(NfsUrl& url, const std::string& option, std::string_view whole) {
  const size_t equals = option.find('=');
  const std::string name = lower_case(trim(option.substr(0, equals)));
  const std::string value(trim(equals == std::string::npos ? "" : option.substr(equals + 1)));
  if (name == "version") {
    if (value != "3" && value != "4") {
      throw bad_nfs_url(whole, "needs version=3 or version=4; for 4.1 or 4.2, mount the export");
    }
    url.version = value == "3" ? 3 : 4;
    return;
  }
  const bool is_port = name == "nfsport" || name == "mountport";
  if (!is_port && name != "uid" && name != "gid") {
    throw bad_nfs_url(whole, "has an unknown option; use version, nfsport, mountport, uid or gid");
  }
  const uint32_t least = is_port ? 1 : 0;
  const uint32_t most = is_port ? UINT16_MAX : INT32_MAX;
  uint32_t number = 0;
  const auto [end, error] = std::from_chars(value.data(), value.data() + value.size(), number);
  if (error != std::errc() || *end != '\0' || number < least || number > most) {
    throw bad_nfs_url(whole, fmt::format("has a bad {}; give {} to {}", name, least, most));
  }
  url.options[name] = number;
}

std::string read_url_path(std::string_view path, std::string_view whole) {
  std::string clean;
  for (const auto& part : std::filesystem::path(path).relative_path()) {
    if (part == "..") throw bad_nfs_url(whole, "has '..' in its path; spell the path out");
    if (!part.empty() && part != ".") clean += "/" + part.string();
  }
  return clean.empty() ? "/" : clean;
}

}  // namespace

bool NfsUrl::covers(const NfsUrl& other) const {
  return server == other.server && options == other.options &&
         (path == "/" || (other.path + "/").starts_with(path + "/"));
}

std::string NfsUrl::text() const {
  std::vector<std::string> query;
  if (version != 3) query.push_back(fmt::format("version={}", version));
  for (const auto& [name, value] : options) query.push_back(fmt::format("{}={}", name, value));
  const bool bracketed = server.find(':') != std::string::npos;
  return fmt::format("{}{}{}{}{}", kNfsScheme, bracketed ? "[" + server + "]" : server, path,
                     query.empty() ? "" : "?", join(query, "&"));
}

bool is_nfs_url(std::string_view target) {
  return lower_case(trim(target).substr(0, kNfsScheme.size())) == kNfsScheme;
}

NfsUrl parse_nfs_url(std::string_view text) {
  const std::string_view rest = is_nfs_url(text) ? trim(text).substr(kNfsScheme.size()) : "";
  const std::string_view place = rest.substr(0, rest.find('?'));
  const size_t slash = place.find('/');
  if (slash == 0 || slash == std::string_view::npos || text.find('\0') != std::string_view::npos) {
    throw bad_nfs_url(text, "names no server and export; write nfs://server/export");
  }
  std::string_view authority = place.substr(0, slash);
  // People carry the colon of "server:/export" over from mount.
  if (authority.ends_with(':')) authority.remove_suffix(1);
  const Address address = parse_address(authority);
  NfsUrl url{.server = lower_case(address.host), .path = read_url_path(place.substr(slash), text)};
  if (address.port) url.options["nfsport"] = *address.port;
  for (const std::string& option :
       split(rest.substr(std::min(place.size() + 1, rest.size())), '&')) {
    if (!option.empty()) read_url_option(url, option, text);
  }
  return url;
}

}  // namespace lockstep
