#include "common/target.h"
#include <absl/strings/numbers.h>
#include <fmt/format.h>
#include <algorithm>
#include <boost/url/encode.hpp>
#include <boost/url/parse.hpp>
#include <boost/url/rfc/pchars.hpp>
#include "common/address.h"
#include "common/error.h"
#include "common/text.h"

namespace lockstep {
namespace {

#define LOCKSTEP_ABILITIES(name, ...) TargetKind{.scheme = #name, __VA_ARGS__},
constexpr std::array kTargetTable = {
    TargetKind{.is_mounted = true, .has_client_cache = true, .has_named_files = true},
    LOCKSTEP_URL_KINDS(LOCKSTEP_ABILITIES)};
#undef LOCKSTEP_ABILITIES

void set_url_option(Target& url, const std::string& name, std::string_view value) {
  const auto option = std::ranges::find(url.kind->options, name, &UrlOption::name);
  if (option == url.kind->options.end()) {
    std::vector<std::string> names;
    for (const UrlOption& known : url.kind->options) names.emplace_back(known.name);
    throw bad_input("has an unknown option; use " + join(names, ", "));
  }
  if (option->read_word != nullptr) {
    url.words[name] = option->read_word(value);
    return;
  }
  uint32_t number = 0;
  if (!absl::SimpleAtoi(std::string(value), &number) || number < option->least ||
      number > option->most) {
    throw bad_input(fmt::format("has a bad {}; give {} to {}{}", name, option->least, option->most,
                                option->advice));
  }
  url.options[name] = number;
  if (number == option->fallback) url.options.erase(name);
}

// People write an export's path as it is, so a space or a percent sign stands for itself.
void read_path_and_query(Target& url, std::string_view rest) {
  namespace urls = boost::urls;
  const std::string encoded = urls::encode(rest, urls::pchars + '/' + '?');
  const urls::url_view parts = urls::parse_origin_form(encoded).value();
  for (const std::string& segment : parts.segments()) {
    if (segment == "..") throw bad_input("has '..' in its path; spell the path out");
    if (!segment.empty() && segment != ".") url.path += "/" + segment;
  }
  if (url.path.empty()) url.path = "/";
  for (const urls::param& option : parts.params()) {
    if (!option.key.empty()) set_url_option(url, lower_case(trim(option.key)), option.value);
  }
}

std::string one_of(std::string_view text, const std::string& name, const std::string& first,
                   const std::string& second) {
  std::string word = lower_case(trim(text));
  if (word != first && word != second)
    throw bad_input(fmt::format("has a bad {}; give {} or {}", name, first, second));
  return word;
}

Target parse_bucket_url(const TargetKind& kind, std::string_view rest) {
  const size_t end = std::min(rest.find_first_of("/?"), rest.size());
  Target url{.kind = &kind, .server = lower_case(rest.substr(0, end))};
  // The text is not repeated, since it may hold a key.
  if (url.server.empty() || rest.find('\0') != std::string_view::npos ||
      url.server.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789._-") !=
          std::string::npos) {
    throw bad_input(
        "the TARGET names no bucket; write s3://BUCKET/PREFIX, and give the server with --endpoint "
        "and the keys in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
  }
  try {
    read_path_and_query(
        url, (rest.substr(end).starts_with('/') ? "" : "/") + std::string(rest.substr(end)));
  } catch (const Error& error) {
    throw bad_input(fmt::format("s3://{} {}", url.server, error.what()));
  }
  return url;
}

}  // namespace

std::string read_endpoints(std::string_view text) {
  std::string list(text);
  std::ranges::replace(list, ',', ';');
  std::vector<std::string> endpoints;
  for (const std::string& written : split(list, ';')) {
    const auto url = boost::urls::parse_uri(written);
    if (!url || !is_endpoint(written) || url->host().empty() || url->has_userinfo() ||
        url->has_query() || url->path().size() > 1 || (url->has_port() && url->port_number() == 0))
      throw bad_input(
          "has a bad endpoint; write it as in https://s3.example.com or http://10.0.0.1:9000");
    const std::string scheme = lower_case(std::string(url->scheme()));
    const bool is_usual_port =
        !url->has_port() || url->port_number() == (scheme == "http" ? 80 : 443);
    const std::string endpoint =
        fmt::format("{}://{}{}", scheme, lower_case(std::string(url->encoded_host())),
                    is_usual_port ? "" : fmt::format(":{}", url->port_number()));
    if (std::ranges::count(endpoints, endpoint) == 0) endpoints.push_back(endpoint);
  }
  return join(endpoints, ";");
}

std::string read_region(std::string_view text) {
  std::string region(trim(text));
  if (region.empty() || lower_case(region).find_first_not_of(
                            "abcdefghijklmnopqrstuvwxyz0123456789._-") != std::string::npos)
    throw bad_input("has a bad region; write it as in eu-west-1");
  return region;
}

std::string read_addressing(std::string_view text) {
  return one_of(text, "addressing", "path", "virtual");
}
std::string read_payload(std::string_view text) {
  return one_of(text, "payload", "signed", "unsigned");
}

bool is_endpoint(std::string_view text) {
  const std::string start = lower_case(trim(text).substr(0, 8));
  return start.starts_with("http://") || start == "https://";
}

std::vector<Target> allowed_urls(const std::vector<std::string>& allowed) {
  std::vector<Target> urls;
  std::vector<std::string> endpoints;
  for (const std::string& entry : allowed) {
    if (kind_of(entry).is_url()) urls.push_back(parse_target(entry));
    if (is_endpoint(entry)) endpoints.push_back(entry);
  }
  for (Target& url : urls) {
    if (!url.kind->holds_objects) continue;
    std::vector<std::string> own = url.endpoints();
    own.insert(own.end(), endpoints.begin(), endpoints.end());
    try {
      if (!own.empty()) url.words["endpoint"] = read_endpoints(join(own, ";"));
    } catch (const Error& error) {
      throw bad_input(std::string("--allow ") + error.what());
    }
  }
  return urls;
}

std::vector<std::string> Target::endpoints() const {
  return words.contains("endpoint") ? split(words.at("endpoint"), ';') : std::vector<std::string>();
}

std::span<const TargetKind> target_kinds() { return kTargetTable; }

const TargetKind& kind_of(std::string_view target) {
  const std::string start = lower_case(trim(target).substr(0, 32));
  for (const TargetKind& kind : target_kinds().subspan(1)) {
    if (start.starts_with(std::string(kind.scheme) + "://")) return kind;
  }
  return kTargetTable[0];
}

uint32_t Target::option(const std::string& name) const {
  if (options.contains(name)) return options.at(name);
  const auto known = std::ranges::find(kind->options, name, &UrlOption::name);
  return known == kind->options.end() ? 0 : known->fallback.value_or(0);
}

bool Target::covers(const Target& other) const {
  const auto is_alike = [&](const UrlOption& known) {
    const std::string name(known.name);
    return known.fallback || (options.contains(name) == other.options.contains(name) &&
                              option(name) == other.option(name));
  };
  const auto is_own = [own = endpoints()](const std::string& endpoint) {
    return std::ranges::count(own, endpoint) > 0;
  };
  return kind == other.kind && server == other.server &&
         std::ranges::all_of(other.endpoints(), is_own) &&
         std::ranges::all_of(kind->options, is_alike) &&
         (path == "/" || (other.path + "/").starts_with(path + "/"));
}

std::string Target::text() const {
  if (!kind->is_url()) return path;
  std::vector<std::string> query;
  for (const UrlOption& known : kind->options) {
    const std::string name(known.name);
    if (options.contains(name)) query.push_back(fmt::format("{}={}", name, options.at(name)));
    if (words.contains(name)) query.push_back(name + "=" + words.at(name));
  }
  const bool bracketed = server.find(':') != std::string::npos;
  return fmt::format("{}://{}{}{}{}", kind->scheme, bracketed ? "[" + server + "]" : server, path,
                     query.empty() ? "" : "?", join(query, "&"));
}

Target parse_target(std::string_view text) {
  const TargetKind& kind = kind_of(text);
  if (!kind.is_url()) return {.kind = &kind, .path = std::string(text)};
  const std::string_view rest = trim(text).substr(kind.scheme.size() + 3);
  if (kind.holds_objects) return parse_bucket_url(kind, rest);
  const size_t slash = rest.substr(0, rest.find('?')).find('/');
  if (slash == 0 || slash == std::string_view::npos || text.find('\0') != std::string_view::npos) {
    throw bad_input(fmt::format("'{0}' names no server and {2}; write {1}://server/{2}",
                                printable(text), kind.scheme, kind.path_word));
  }
  std::string_view authority = rest.substr(0, slash);
  // People carry the colon of "server:/export" over from mount.
  if (authority.ends_with(':')) authority.remove_suffix(1);
  const Address address = parse_address(authority);
  Target url{.kind = &kind, .server = lower_case(address.host)};
  if (address.port) url.options[std::string(kind.port_option)] = *address.port;
  try {
    read_path_and_query(url, rest.substr(slash));
  } catch (const Error& error) {
    throw bad_input(fmt::format("'{}' {}", printable(text), error.what()));
  }
  return url;
}

}  // namespace lockstep
