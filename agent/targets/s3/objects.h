#pragma once

#include <functional>

#include "agent/targets/s3/s3_client.h"

namespace lockstep {

// S3's operations. Keys are whole, from the top of the bucket.

// Nothing where there is no such object.
std::optional<uint64_t> object_size(S3Client& client, const std::string& key);
// With `is_new`, it throws EEXIST for one that is there.
void put_object(S3Client& client, const std::string& key, std::span<const std::byte> data,
                bool is_new = false);
void delete_object(S3Client& client, const std::string& key);

struct ListedObject {
  std::string key;
  // Of a version or an upload.
  std::string id;
  uint64_t size = 0;
  // It stands for all keys that begin so.
  bool is_prefix = false;
};
using TakePage = std::function<void(const std::vector<ListedObject>&)>;
enum class Listing : uint8_t { kOneLevel, kAllLevels, kVersions, kUploads };
void list_objects(S3Client& client, Listing listing, const std::string& prefix,
                  const TakePage& take);
// At most a page of them. Each is the version of its id, if it has one.
void delete_objects(S3Client& client, const std::vector<ListedObject>& objects);
void abort_upload(S3Client& client, const std::string& key, const std::string& id);

// An object that is written in parts. If it is not completed, it is aborted when the run ends, or
// by abort(). Threads may put parts at once.
class Upload {
 public:
  Upload(S3Client& client, std::string key, RunContext& context);

  // Gives the next part its number.
  uint32_t add_part();
  void put_part(S3Client& client, uint32_t number, std::span<const std::byte> data);
  void complete(S3Client& client);
  void abort(S3Client& client);

 private:
  std::string subject(const S3Client& client) const;

  std::string key_;
  std::string id_;
  RunContext& context_;
  std::mutex mutex_;
  std::vector<std::string> tags_;
  uint64_t bytes_ = 0;
};

}  // namespace lockstep
