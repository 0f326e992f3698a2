#include "common/aws_settings.h"

#include <fmt/format.h>
#include <cstdlib>
#include <filesystem>

#include "common/error.h"
#include "common/files.h"
#include "common/text.h"
#include "common/units.h"

namespace lockstep {
namespace {

using Profile = std::map<std::string, std::string>;

std::string first_variable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing sets any.
    if (value != nullptr && !trim(value).empty()) return std::string(trim(value));
  }
  return "";
}

// Returns whether the file has that profile. Nested settings are taken as the profile's own.
bool add_profile(const char* variable, const char* file, const std::string& name,
                 Profile& profile) {
  std::string path = first_variable({variable});
  if (path.empty()) path = first_variable({"HOME"}) + "/.aws/" + file;
  if (std::error_code absent; !std::filesystem::is_regular_file(path, absent)) return false;
  std::string text = read_file(path, kMiB);
  text = std::string(without_bom(text));
  if (text.find('\0') != std::string::npos)
    throw bad_input(path + " is not plain text; save it as UTF-8");
  bool is_found = false;
  bool is_within = false;
  for (const std::string& line : split(text, '\n')) {
    if (line.starts_with('[')) {
      const std::vector<std::string> words = split_words(line.substr(1, line.find(']') - 1));
      is_found |= is_within = !words.empty() && words.back() == name &&
                              (words.size() == 1 || lower_case(words[0]) == "profile");
    } else if (const size_t sign = line.find_first_of("=:");
               is_within && sign != std::string::npos) {
      profile[lower_case(trim(line.substr(0, sign)))] = trim(line.substr(sign + 1));
    }
  }
  return is_found;
}

Profile read_profile() {
  const std::string chosen = first_variable({"AWS_PROFILE", "AWS_DEFAULT_PROFILE"});
  const std::string name = chosen.empty() ? "default" : chosen;
  Profile profile;
  const bool has_config = add_profile("AWS_CONFIG_FILE", "config", name, profile);
  if (!add_profile("AWS_SHARED_CREDENTIALS_FILE", "credentials", name, profile) && !has_config &&
      !chosen.empty())
    throw bad_input(fmt::format(
        "AWS_PROFILE names '{}', which neither of AWS's files has; correct it, or unset it",
        printable(chosen)));
  return profile;
}

bool is_one_word(const std::string& text) {
  return std::ranges::all_of(text,
                             [](unsigned char letter) { return letter > ' ' && letter < 0x7f; });
}

}  // namespace

void add_aws_defaults(Target& url) {
  Profile profile = read_profile();
  const auto add = [&](const std::string& word, std::string value, const std::string& setting,
                       auto read) {
    if (value.empty()) value = profile[setting];
    if (url.words.contains(word) || value.empty() || (word == "addressing" && value == "auto"))
      return;
    try {
      url.words[word] = read(value);
    } catch (const Error& error) {
      throw bad_input(std::string("an AWS_* variable, or the profile, ") + error.what());
    }
  };
  add("endpoint", first_variable({"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"}), "endpoint_url",
      read_endpoints);
  add("region", first_variable({"AWS_REGION", "AWS_DEFAULT_REGION"}), "region", read_region);
  add("addressing", "", "addressing_style", read_addressing);
}

pb::ObjectKeys read_object_keys() {
  Profile profile = read_profile();
  pb::ObjectKeys keys;
  keys.set_access_key(first_variable({"AWS_ACCESS_KEY_ID"}));
  keys.set_secret_key(first_variable({"AWS_SECRET_ACCESS_KEY"}));
  keys.set_session_token(first_variable({"AWS_SESSION_TOKEN"}));
  if (keys.access_key().empty() && keys.secret_key().empty()) {
    keys.set_access_key(profile["aws_access_key_id"]);
    keys.set_secret_key(profile["aws_secret_access_key"]);
    keys.set_session_token(profile["aws_session_token"]);
    for (const std::string way :
         {"credential_process", "role_arn", "sso_session", "sso_start_url"}) {
      if (!keys.access_key().empty() || !profile.contains(way)) continue;
      throw bad_input(
          fmt::format("the AWS profile gets its keys by {}, which Lockstep does not follow; set "
                      "the variables that "
                      "'aws configure export-credentials --format env' prints",
                      way));
    }
  }
  if (keys.access_key().empty() != keys.secret_key().empty())
    throw bad_input(
        "only one of the two keys is set; give both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
  if (!is_one_word(keys.access_key()) || !is_one_word(keys.session_token()))
    throw bad_input(
        "the access key or the session token holds a space or an odd character; copy it again");
  std::string authorities = first_variable({"AWS_CA_BUNDLE"});
  if (authorities.empty()) authorities = profile["ca_bundle"];
  if (!authorities.empty()) keys.set_authorities(read_file(authorities, 2 * kMiB));
  return keys;
}

}  // namespace lockstep
