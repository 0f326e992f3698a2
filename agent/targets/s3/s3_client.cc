#include "agent/targets/s3/s3_client.h"

#include <absl/strings/numbers.h>
#include <fmt/chrono.h>
#include <fmt/format.h>
#include <thread>

#include "agent/core/run_ending.h"
#include "agent/targets/s3/refusals.h"
#include "common/random.h"
#include "common/units.h"

namespace lockstep {
namespace {

// The stall watch usually speaks first, and this frees a worker whose connection alone has died.
constexpr Nanos kUsualPatience = 100s;
constexpr int kMostTries = 5;
// A server that asks for less load is alive, and may need a while to spread it.
constexpr Nanos kLongestThrottling = 20s;
constexpr Nanos kFirstPause = 25ms;
constexpr Nanos kLongestPause = 1s;
constexpr size_t kLongestAnswer = 32 * kMiB;
// A shorter rest of a body is cheaper to read than a new connection is to make.
constexpr uint64_t kWorthDraining = 256 * kKiB;

// Empty for an answer that would be the same again.
std::string retry_cause(unsigned status, const std::string& code) {
  if (code.starts_with("SlowDown")) return "503";
  if (status == 200) return code == "InternalError" ? "in_200" : "";
  if (code == "RequestTimeout") return "408";
  constexpr std::array kPassing = {408U, 429U, 500U, 502U, 503U, 504U};
  return std::ranges::count(kPassing, status) > 0 ? std::to_string(status) : "";
}

}  // namespace

S3Client::S3Client(std::shared_ptr<Bucket> bucket, std::shared_ptr<ObjectTraffic> traffic)
    : bucket_(std::move(bucket)),
      traffic_(std::move(traffic)),
      signer_(bucket_->keys, bucket_->region),
      gateway_(traffic_->next_gateway()),
      patience_(kUsualPatience) {
  for (Tries tries; !connection_;) {
    try {
      connect();
    } catch (const ConnectionLost& loss) {
      retry_after(loss, tries);
    }
  }
}

void S3Client::connect() {
  connection_.emplace(bucket_->gateways[gateway_], bucket_->headway, patience_);
}

void S3Client::set_patience(Nanos patience) {
  patience_ = patience;
  if (connection_) connection_->set_patience(patience);
}

std::string S3Client::head_of(const S3Request& request) {
  const std::string path = encode_path(bucket_->path + request.key);
  const std::string query = encode_query(request.query);
  if (const time_t now = ::time(nullptr); now != last_time_.first)
    last_time_ = {now, fmt::format("{:%Y%m%dT%H%M%SZ}", fmt::gmtime(now))};
  std::map<std::string_view, std::string> headers = request.headers;
  headers["host"] = bucket_->gateways[gateway_].authority;
  headers["x-amz-date"] = last_time_.second;
  const std::string& hash = headers["x-amz-content-sha256"] =
      bucket_->url.word("payload") == "signed" ? signer_.hash_of(request.body)
                                               : std::string(kUnsignedPayload);
  if (!bucket_->keys.session_token().empty())
    headers["x-amz-security-token"] = bucket_->keys.session_token();
  std::string head =
      fmt::format("{} {}{}{} HTTP/1.1\r\n", request.method, path, query.empty() ? "" : "?", query);
  if (!bucket_->keys.access_key().empty())
    head.append("authorization: ")
        .append(signer_.authorization({request.method, path, query, headers, hash}))
        .append("\r\n");
  if (request.method[0] == 'P') headers["content-length"] = std::to_string(request.body.size());
  for (const auto& [name, value] : headers)
    head.append(name).append(": ").append(value).append("\r\n");
  return head + "\r\n";
}

unsigned S3Client::try_once(const S3Request& request) {
  if (connection_ && connection_->is_ready()) {
    try {
      return connection_->exchange(head_of(request), request.body);
    } catch (const ConnectionLost& loss) {
      // A server may close a connection that is idle, or has served enough.
      if (loss.way != ConnectionLost::Way::kClosed) throw;
      ++repeats_;
    }
  }
  traffic_->count_reconnect();
  connect();
  return connection_->exchange(head_of(request), request.body);
}

unsigned S3Client::ask(const S3Request& request, Tries& tries, XmlAnswer* answer) {
  while (true) {
    try {
      const unsigned status = try_once(request);
      if (status < 300 && answer == nullptr) return status;
      XmlAnswer body = read_answer();
      if (status < 300 && body.root != "Error") {
        *answer = std::move(body);
        return status;
      }
      const std::string cause = retry_cause(status, body.fields["Code"]);
      if (cause.empty() || !retries(tries, cause))
        throw explain_refusal(*bucket_,
                              fmt::format("{} {}", request.verb, bucket_->name_of(request.key)),
                              status, std::move(body), *connection_);
    } catch (const ConnectionLost& loss) {
      retry_after(loss, tries);
    }
  }
}

XmlAnswer S3Client::read_answer() {
  std::string text;
  for (size_t got = 0, room = 0; got == room && !connection_->is_ready();) {
    if (text.size() >= kLongestAnswer)
      throw failure(bucket_->gateways[gateway_].name +
                    " sent an answer of over 32 MiB; check that the endpoint is S3's");
    room = std::max<size_t>(text.size(), 2 * kKiB);
    text.resize(text.size() + room);
    got = connection_->read_body(std::as_writable_bytes(std::span(text)).last(room));
    text.resize(text.size() - room + got);
  }
  return text.empty() ? XmlAnswer() : parse_xml(text);
}

bool S3Client::retries(Tries& tries, std::string_view cause) {
  const bool is_throttled = cause == "503" || cause == "429";
  ++tries.count;
  if (cause == "silent" && (++tries.silences > 1 || patience_ != kUsualPatience || run_is_ending))
    return false;
  if (tries.count >= kMostTries &&
      (!is_throttled || run_is_ending || monotonic_now() - tries.began > kLongestThrottling))
    return false;
  traffic_->count_retry(gateway_, cause);
  ++repeats_;
  // Chance keeps workers from coming back together.
  const Nanos longest = std::min(kFirstPause * (1 << std::min(tries.count, 8)), kLongestPause);
  std::this_thread::sleep_for((longest / 2) + Nanos(random_word() % (longest / 2).count()));
  return true;
}

void S3Client::retry_after(const ConnectionLost& loss, Tries& tries) {
  constexpr std::array kCauses = {"unreachable", "closed", "cut_short", "silent"};
  connection_.reset();
  if (!retries(tries, kCauses.at(static_cast<size_t>(loss.way))))
    throw Error(loss.status(), loss.what(), loss.error_number());
  if (loss.way == ConnectionLost::Way::kUnreachable)
    gateway_ = (gateway_ + 1) % bucket_->gateways.size();
}

XmlAnswer S3Client::call(const S3Request& request) {
  end_get();
  Tries tries;
  XmlAnswer answer;
  ask(request, tries, &answer);
  const bool stores = std::string_view(request.method) == "PUT";
  traffic_->count(gateway_, {.time = monotonic_now() - tries.began,
                             .written_bytes = stores ? request.body.size() : 0});
  return answer;
}

uint64_t S3Client::ask_for_range(Download& download, bool is_ranged) {
  S3Request request{.key = download.key};
  if (is_ranged)
    request.headers["range"] = fmt::format("bytes={}-{}", download.offset, download.end - 1);
  if (!download.tag.empty()) request.headers["if-match"] = download.tag;
  const unsigned status = ask(request, download.tries, nullptr);
  const std::string range = status == 206 ? header("Content-Range") : "";
  uint64_t length = 0;
  const bool has_length = absl::SimpleAtoi(header("Content-Length"), &length);
  // All of an object will do for a range that covers it.
  if (has_length && (!is_ranged || length <= download.end - download.offset) &&
      (status == 206 ? range.starts_with(fmt::format("bytes {}-", download.offset))
                     : download.offset == 0))
    return length;
  connection_.reset();
  throw failure(fmt::format(
      "the answer for {} {}; check any proxy before the server", bucket_->name_of(download.key),
      has_length ? "is not the range that was asked for" : "does not say how long it is"));
}

uint64_t S3Client::begin_get(const std::string& key, uint64_t offset, uint64_t length) {
  end_get();
  Download download{.key = key, .offset = offset, .end = offset + length};
  length = ask_for_range(download, length > 0);
  download.end = offset + length;
  download.tag = header("ETag");
  download.exchange.first_byte = monotonic_now() - download.tries.began;
  download_ = std::move(download);
  return length;
}

size_t S3Client::get_more(std::span<std::byte> data) {
  if (!download_) return 0;
  Download& download = *download_;
  data = data.first(std::min<uint64_t>(data.size(), download.end - download.offset));
  while (true) {
    try {
      if (connection_->read_body(data) == data.size()) break;
      throw ConnectionLost(ConnectionLost::Way::kCutShort,
                           bucket_->name_of(download.key) +
                               " became shorter while it was read; see what else uses it");
    } catch (const ConnectionLost& loss) {
      retry_after(loss, download.tries);
      ask_for_range(download, true);
    }
  }
  // Only tries that get nowhere are counted against a long object.
  download.tries.count = download.tries.silences = 0;
  download.offset += data.size();
  download.exchange.read_bytes += data.size();
  if (download.offset == download.end) end_get();
  return data.size();
}

void S3Client::end_get() {
  if (!download_) return;
  download_->exchange.time = monotonic_now() - download_->tries.began;
  traffic_->count(gateway_, download_->exchange);
  const uint64_t left = download_->end - download_->offset;
  download_.reset();
  if (left == 0 || left > kWorthDraining || !connection_) return;
  try {
    read_answer();
  } catch (const ConnectionLost&) {
    connection_.reset();
  }
}

}  // namespace lockstep
