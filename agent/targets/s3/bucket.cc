#include "agent/targets/s3/bucket.h"

#include <fmt/format.h>
#include <netdb.h>
#include <boost/url/parse.hpp>
#include <cstring>

#include "agent/probes/counter.h"
#include "common/address.h"
#include "common/aws_settings.h"
#include "common/random.h"
#include "common/text.h"

namespace lockstep {
namespace {

constexpr std::array kRetryCauses = {"408",    "429",    "500",       "502",    "503",        "504",
                                     "in_200", "closed", "cut_short", "silent", "unreachable"};

// Only the thread of a query or a phase uses it.
struct KnownBuckets {
  pb::ObjectKeys sent_keys;
  std::map<std::string, std::shared_ptr<Bucket>> by_target;
};

bool is_named_in_host(const Target& url) {
  if (url.words.contains("addressing")) return url.word("addressing") == "virtual";
  // Amazon's certificates cover no bucket with a dot in its name.
  return url.server.find('.') == std::string::npos &&
         std::ranges::all_of(url.endpoints(), [](const std::string& endpoint) {
           return endpoint.ends_with(".amazonaws.com");
         });
}

std::vector<Gateway> resolve_endpoint(const std::string& endpoint,
                                      const std::string& bucket_in_host) {
  const boost::urls::url_view url = boost::urls::parse_uri(endpoint).value();
  const std::string host = url.host_address();
  const std::string port = url.has_port()           ? std::string(url.port())
                           : url.scheme() == "http" ? "80"
                                                    : "443";
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  // The bucket's own name may lead elsewhere, and the agent is allowed only the endpoint.
  if (const int error = ::getaddrinfo(host.c_str(), port.c_str(), &hints, &found); error != 0)
    throw bad_input(
        fmt::format("cannot find {} ({}); check the endpoint's name", host, ::gai_strerror(error)));
  std::vector<Gateway> gateways;
  for (const addrinfo* one = found; one != nullptr; one = one->ai_next) {
    Gateway gateway{.name = found->ai_next == nullptr
                                ? endpoint
                                : fmt::format("{} at {}", endpoint, numeric_host(one->ai_addr)),
                    .authority = bucket_in_host + std::string(url.encoded_host_and_port()),
                    .host = bucket_in_host + host,
                    .address_size = one->ai_addrlen};
    std::memcpy(&gateway.address, one->ai_addr, one->ai_addrlen);
    if (std::ranges::count(gateways, gateway.name, &Gateway::name) == 0)
      gateways.push_back(std::move(gateway));
  }
  ::freeaddrinfo(found);
  return gateways;
}

// A name often has an address in a family that the server, or this host, does not use.
void add_gateways(Bucket& bucket, std::vector<Gateway> candidates, RunContext& context) {
  constexpr Nanos kLongestGreeting = 10s;
  std::map<int, std::string> failures;
  std::map<int, size_t> reached;
  for (Gateway& gateway : candidates) {
    const int family = gateway.address.ss_family;
    if (failures.contains(family) && !reached.contains(family) && !reached.empty()) continue;
    try {
      const HttpConnection connection(gateway, bucket.headway, kLongestGreeting);
      ++reached[family];
      bucket.gateways.push_back(std::move(gateway));
    } catch (const Error& error) {
      if (error.error_number() == 0) throw;
      failures.emplace(family, error.what());
    }
    context.show_life();
  }
  for (const auto& [family, message] : failures) {
    if (reached.empty() || reached.contains(family))
      throw Error(ExitStatus::kBadInput, message, EHOSTDOWN);
  }
}

}  // namespace

std::shared_ptr<Bucket> Bucket::of(const std::string& target, RunContext& context) {
  auto& known = context.state<KnownBuckets>();
  if (known.by_target.contains(target)) return known.by_target.at(target);
  auto bucket = std::make_shared<Bucket>();
  const Target& url = bucket->url = context.permissions().reach(target);
  if (url.endpoints().empty()) throw bad_input(url.text() + " has no endpoint; give --endpoint");
  bucket->region = url.words.contains("region") ? url.word("region") : "us-east-1";
  bucket->keys = known.sent_keys.access_key().empty() ? read_object_keys() : known.sent_keys;
  if (!known.sent_keys.authorities().empty())
    bucket->keys.set_authorities(known.sent_keys.authorities());
  bucket->path = is_named_in_host(url) ? "/" : "/" + url.server + "/";
  bucket->prefix = url.path == "/" ? "" : url.path.substr(1) + "/";
  std::shared_ptr<SSL_CTX> tls;
  for (const std::string& endpoint : url.endpoints()) {
    std::vector<Gateway> candidates =
        resolve_endpoint(endpoint, is_named_in_host(url) ? url.server + "." : "");
    for (Gateway& gateway : candidates) {
      if (endpoint.starts_with("https:"))
        gateway.tls = tls = tls ? tls : make_tls_context(bucket->keys.authorities());
    }
    add_gateways(*bucket, std::move(candidates), context);
  }
  bucket->first_gateway = random_word() % bucket->gateways.size();
  context.watch_headway(target, [bucket] { return bucket->headway.load(); });
  return known.by_target[target] = bucket;
}

std::string Bucket::name_of(std::string_view key) const {
  return fmt::format("s3://{}/{}", url.server, key);
}

void keep_object_keys(const pb::ObjectKeys& keys, RunContext& context) {
  context.state<KnownBuckets>().sent_keys = keys;
}

ObjectTraffic::ObjectTraffic(const Bucket& bucket) : bucket_(bucket) {
  for (const char* cause : kRetryCauses) retries_[cause] = 0;
}

void ObjectTraffic::count(size_t gateway, const Exchange& exchange) {
  const std::scoped_lock lock(mutex_);
  ++requests_;
  read_bytes_ += exchange.read_bytes;
  written_bytes_ += exchange.written_bytes;
  if (!started_at_) return;
  GatewayTotals& totals = timed_[gateway];
  totals.bytes += exchange.read_bytes + exchange.written_bytes;
  totals.request_ns.add(exchange.time.count());
  if (exchange.first_byte) totals.first_byte_ns.add(exchange.first_byte->count());
}

void ObjectTraffic::count_retry(size_t gateway, std::string_view cause) {
  const std::scoped_lock lock(mutex_);
  ++retries_.find(cause)->second;
  if (started_at_ && (cause == "503" || cause == "429"))
    timed_[gateway].throttled_until = monotonic_now() - *started_at_;
}

std::vector<pb::Counter> ObjectTraffic::counters() const {
  const std::scoped_lock lock(mutex_);
  std::vector<pb::Counter> all;
  const auto add = [&](const std::string& name, uint64_t value) {
    all.push_back(make_counter(name, static_cast<double>(value)));
  };
  add("server_read_bytes", read_bytes_);
  add("server_written_bytes", written_bytes_);
  add("requests", requests_);
  add("reconnects", reconnects_);
  for (const auto& [cause, count] : retries_) add("retries_" + cause, count);
  return all;
}

void ObjectTraffic::start_clock() {
  const std::scoped_lock lock(mutex_);
  started_at_ = monotonic_now();
  timed_ = std::vector<GatewayTotals>(bucket_.gateways.size());
}

void ObjectTraffic::stop_clock() {
  const std::scoped_lock lock(mutex_);
  started_at_.reset();
}

void ObjectTraffic::describe(pb::Record& record) const {
  for (size_t place = 0; place < timed_.size(); ++place) {
    pb::EndpointWork& work = *record.add_endpoints();
    work.set_name(printable(bucket_.gateways[place].name));
    work.set_bytes(timed_[place].bytes);
    *work.mutable_request_ns() = timed_[place].request_ns.to_proto();
    *work.mutable_first_byte_ns() = timed_[place].first_byte_ns.to_proto();
    work.set_throttled_until_ns(timed_[place].throttled_until.count());
  }
}

uint64_t ObjectTraffic::timed_requests() const {
  uint64_t count = 0;
  for (const GatewayTotals& totals : timed_) count += totals.request_ns.count();
  return count;
}

}  // namespace lockstep
