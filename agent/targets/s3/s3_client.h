#pragma once

#include "agent/targets/s3/bucket.h"
#include "agent/targets/s3/signer.h"
#include "agent/targets/s3/xml.h"

namespace lockstep {

struct S3Request {
  const char* method = "GET";
  // For messages: "read".
  const char* verb = "read";
  std::string key;
  std::map<std::string, std::string> query;
  std::map<std::string_view, std::string> headers;
  std::span<const std::byte> body;
};

// One thread's connection to a bucket. It is made at once, and kept. Each call tries again, for a
// time, whatever may pass, and throws what does not.
class S3Client {
 public:
  S3Client(std::shared_ptr<Bucket> bucket, std::shared_ptr<ObjectTraffic> traffic);

  const Bucket& bucket() const { return *bucket_; }
  // Returns the answer's body, which an error inside a 200 makes a failure.
  XmlAnswer call(const S3Request& request);
  // Of the last answer.
  std::string header(std::string_view name) const { return std::string(connection_->header(name)); }

  // Begins to read an object, or with a length only that range, and returns how much is to come.
  uint64_t begin_get(const std::string& key, uint64_t offset = 0, uint64_t length = 0);
  // Fills `data`, unless that ends first. A body that is cut short is taken up where it ended.
  size_t get_more(std::span<std::byte> data);
  // Leaves out the rest.
  void end_get();

  void set_patience(Nanos patience);
  int socket() const { return connection_->socket(); }
  // Those of a request that the server may have carried out.
  uint64_t repeats() const { return repeats_; }

 private:
  struct Tries {
    Instant began = monotonic_now();
    int count = 0;
    int silences = 0;
  };
  // The read that is under way.
  struct Download {
    std::string key;
    std::string tag;
    uint64_t offset = 0;
    uint64_t end = 0;
    Tries tries;
    ObjectTraffic::Exchange exchange;
  };

  void connect();
  std::string head_of(const S3Request& request);
  // Returns at the head of a successful answer, with its body unread unless it is for `answer`.
  unsigned ask(const S3Request& request, Tries& tries, XmlAnswer* answer);
  unsigned try_once(const S3Request& request);
  XmlAnswer read_answer();
  // Each waits before the next try. The first says whether there is to be one, and the second
  // throws.
  bool retries(Tries& tries, std::string_view cause);
  void retry_after(const ConnectionLost& loss, Tries& tries);
  uint64_t ask_for_range(Download& download, bool is_ranged);

  std::shared_ptr<Bucket> bucket_;
  std::shared_ptr<ObjectTraffic> traffic_;
  Signer signer_;
  size_t gateway_;
  Nanos patience_;
  std::optional<HttpConnection> connection_;
  std::optional<Download> download_;
  uint64_t repeats_ = 0;
  std::pair<time_t, std::string> last_time_;
};

}  // namespace lockstep
