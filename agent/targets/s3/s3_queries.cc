#include "agent/targets/s3/s3_queries.h"

#include <google/protobuf/empty.pb.h>

#include "agent/targets/s3/objects.h"
#include "common/scratch_names.h"

namespace lockstep {
namespace {

using google::protobuf::Empty;

// As a duty, they reach the process that clears up if this one dies.
Empty take_object_keys(const pb::ObjectKeys& keys, RunContext& context) {
  keep_object_keys(keys, context);
  context.owe("the keys to object storage", keys);
  return {};
}

Empty abort_own_upload(const pb::AbortUpload& query, RunContext& context) {
  if (!query.name().starts_with(kScratchPrefix))
    throw bad_input("only Lockstep's own uploads are aborted");
  const std::shared_ptr<Bucket> bucket = Bucket::of(query.target(), context);
  S3Client client(bucket, std::make_shared<ObjectTraffic>(*bucket));
  abort_upload(client, bucket->prefix + query.name(), query.upload());
  return {};
}

}  // namespace

Handlers s3_handlers() {
  return {query_handler(take_object_keys), query_handler(abort_own_upload)};
}

}  // namespace lockstep
