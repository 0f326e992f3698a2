#include "agent/targets/s3/refusals.h"

#include <absl/time/clock.h>
#include <absl/time/time.h>
#include <fmt/format.h>

#include "common/text.h"
#include "common/units.h"

namespace lockstep {
namespace {

struct Refusal {
  // With spaces between them.
  const char* codes;
  const char* words;
  ExitStatus status = ExitStatus::kBadInput;
  int error_number = 0;
};

constexpr auto kRefusals = std::to_array<Refusal>(
    {{"InvalidAccessKeyId",
      "the server does not know the access key; check AWS_ACCESS_KEY_ID, or the profile"},
     {"SignatureDoesNotMatch",
      "the secret key is not that of the access key; check AWS_SECRET_ACCESS_KEY, or the profile"},
     {"ExpiredToken InvalidToken InvalidTokenId TokenRefreshRequired",
      "the session token has expired or is wrong; get a new AWS_SESSION_TOKEN"},
     {"NoSuchBucket",
      "there is no such bucket; check its name, or make it first, since Lockstep makes none"},
     {"EntityTooSmall", "a part is smaller than the server takes; raise --block"},
     {"EntityTooLarge", "a part is larger than the server takes; lower --block"},
     {"InvalidObjectState", "the object is archived; restore it first", ExitStatus::kFailed,
      EACCES},
     {"QuotaExceeded XMinioStorageFull XMinioAdminBucketQuotaExceeded InsufficientCapacity",
      "the storage is full, or the quota is used up; lower --size, or give --max-size",
      ExitStatus::kFailed, ENOSPC},
     {"SlowDown SlowDownRead SlowDownWrite",
      "the server kept asking us to slow down; lower --threads or --depth, or give --rate",
      ExitStatus::kFailed},
     {"NotImplemented", "the server cannot do that; try another test", ExitStatus::kFailed,
      EOPNOTSUPP}});

std::string without_keys(const std::string& text, const pb::ObjectKeys& keys) {
  for (const std::string& key : {keys.access_key(), keys.secret_key(), keys.session_token()}) {
    if (!key.empty() && text.find(key) != std::string::npos) return "";
  }
  return printable(text.substr(0, 160));
}

// Some servers take a signature of the wrong time for a wrong key.
std::optional<std::string> clock_trouble(const HttpConnection& connection) {
  absl::Time theirs;
  if (!absl::ParseTime("%a, %d %b %Y %H:%M:%S GMT", std::string(connection.header("Date")), &theirs,
                       nullptr))
    return std::nullopt;
  const absl::Duration ahead = absl::Now() - theirs;
  if (absl::AbsDuration(ahead) < absl::Minutes(5)) return std::nullopt;
  return fmt::format("this host's clock is {} {} the server's; set both by NTP",
                     format_ns(absl::ToDoubleNanoseconds(absl::AbsDuration(ahead))),
                     ahead > absl::ZeroDuration() ? "ahead of" : "behind");
}

std::optional<std::string> trouble_with_place_or_time(const Bucket& bucket, unsigned status,
                                                      XmlAnswer& answer,
                                                      const HttpConnection& connection) {
  const std::string& code = answer.fields["Code"];
  const std::string_view stated = connection.header("x-amz-bucket-region");
  const std::string region =
      without_keys(stated.empty() ? answer.fields["Region"] : std::string(stated), bucket.keys);
  if (status >= 300 && status <= 400 && !region.empty() && region != bucket.region)
    return fmt::format("the bucket is in the region {0}, not {1}; set AWS_REGION={0}{2}", region,
                       bucket.region, status < 400 ? ", and give that region's --endpoint" : "");
  if (code == "AuthorizationHeaderMalformed" || code == "InvalidRegion")
    return fmt::format("the server does not take the region {}; set AWS_REGION to its own",
                       bucket.region);
  if (status >= 300 && status < 400) {
    const std::string_view place = connection.header("Location");
    return fmt::format(
        "the server redirects to '{}', and Lockstep follows no redirect; give that as --endpoint",
        without_keys(std::string(place.substr(0, place.find('/', 8))), bucket.keys));
  }
  if (code == "RequestTimeTooSkewed")
    return clock_trouble(connection)
        .value_or("this host's clock and the server's disagree; set both by NTP");
  return status == 403 ? clock_trouble(connection) : std::nullopt;
}

}  // namespace

Error explain_refusal(const Bucket& bucket, const std::string& what, unsigned status,
                      XmlAnswer answer, const HttpConnection& connection) {
  const std::string code = without_keys(answer.fields["Code"], bucket.keys);
  const auto error = [&](const std::string& words, ExitStatus exit = ExitStatus::kBadInput,
                         int number = 0) {
    return Error(
        exit,
        fmt::format("cannot {} ({}{}{}): {}", what, status, code.empty() ? "" : " ", code, words),
        number);
  };
  if (const auto trouble = trouble_with_place_or_time(bucket, status, answer, connection))
    return error(*trouble);
  for (const Refusal& refusal : kRefusals) {
    if (std::ranges::count(split_words(refusal.codes), code) > 0)
      return error(refusal.words, refusal.status, refusal.error_number);
  }
  if ((status == 403 || status == 401) && bucket.keys.access_key().empty()) {
    return error(
        "this host has no keys; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and with "
        "--insecure "
        "set them where the agent runs, since they are never sent unencrypted",
        ExitStatus::kBadInput, EACCES);
  }
  if (status == 403)
    return error("these keys may not do that; see the bucket's policy", ExitStatus::kFailed,
                 EACCES);
  if (status == 404)
    return error("it is not there; see what else uses the bucket", ExitStatus::kFailed, ENOENT);
  const std::string message = without_keys(answer.fields["Message"], bucket.keys);
  return error(
      fmt::format("{}; {}",
                  message.empty() ? "the server refused it" : "the server says '" + message + "'",
                  status == 400 && code.empty()
                      ? "check that the endpoint is S3's, and whether it needs https://"
                      : "see its log"),
      ExitStatus::kFailed,
      status == 412 || status == 409 ? EEXIST
      : status == 416                ? ERANGE
      : status == 507                ? ENOSPC
                                     : 0);
}

}  // namespace lockstep
