#include "agent/targets/s3/objects.h"

#include <absl/strings/escaping.h>
#include <absl/strings/numbers.h>
#include <fmt/format.h>
#include <openssl/evp.h>
#include <boost/url/decode_view.hpp>

namespace lockstep {
namespace {

struct ListingForm {
  std::map<std::string, std::string> query;
  // The fields of an answer that lead to the next page, and what each is called in a query.
  std::map<std::string, std::string> markers;
};

const ListingForm& form_of(Listing listing) {
  static const std::array<ListingForm, 4> kForms = {
      {{{{"list-type", "2"}, {"delimiter", "/"}, {"encoding-type", "url"}},
        {{"NextContinuationToken", "continuation-token"}}},
       {{{"list-type", "2"}, {"encoding-type", "url"}},
        {{"NextContinuationToken", "continuation-token"}}},
       {{{"versions", ""}},
        {{"NextKeyMarker", "key-marker"}, {"NextVersionIdMarker", "version-id-marker"}}},
       {{{"uploads", ""}},
        {{"NextKeyMarker", "key-marker"}, {"NextUploadIdMarker", "upload-id-marker"}}}}};
  return kForms.at(static_cast<size_t>(listing));
}

std::string decoded_key(const std::string& key) {
  const auto encoded = boost::urls::make_pct_string_view(key);
  return encoded ? encoded->decode({true}) : key;
}

std::vector<ListedObject> objects_in(XmlAnswer& answer) {
  std::vector<ListedObject> page;
  for (auto& [name, fields] : answer.items) {
    const bool is_prefix = name == "CommonPrefixes";
    const std::string& key = fields[is_prefix ? "Prefix" : "Key"];
    if (key.empty()) continue;
    ListedObject& object = page.emplace_back(
        ListedObject{.key = answer.fields["EncodingType"] == "url" ? decoded_key(key) : key,
                     .id = fields[name == "Upload" ? "UploadId" : "VersionId"],
                     .is_prefix = is_prefix});
    if (!absl::SimpleAtoi(fields["Size"], &object.size)) object.size = 0;
  }
  return page;
}

Error odd_answer(const S3Client& client, std::string_view verb, const std::string& key) {
  return failure(
      fmt::format("cannot {} {}, since the answer is not one of S3's; check the endpoint", verb,
                  client.bucket().name_of(key)));
}

// Returns false if the thing was not there.
template <typename Action>
bool unless_absent(const Action& action) {
  try {
    action();
    return true;
  } catch (const Error& error) {
    if (error.error_number() != ENOENT) throw;
    return false;
  }
}

}  // namespace

std::optional<uint64_t> object_size(S3Client& client, const std::string& key) {
  if (!unless_absent([&] { client.call({.method = "HEAD", .verb = "examine", .key = key}); }))
    return std::nullopt;
  uint64_t size = 0;
  return absl::SimpleAtoi(client.header("Content-Length"), &size) ? size : 0;
}

void put_object(S3Client& client, const std::string& key, std::span<const std::byte> data,
                bool is_new) {
  S3Request request{.method = "PUT", .verb = "write", .key = key, .body = data};
  if (is_new) request.headers["if-none-match"] = "*";
  client.call(request);
}

void delete_object(S3Client& client, const std::string& key) {
  unless_absent([&] { client.call({.method = "DELETE", .verb = "remove", .key = key}); });
}

void list_objects(S3Client& client, Listing listing, const std::string& prefix,
                  const TakePage& take) {
  const ListingForm& form = form_of(listing);
  S3Request request{.verb = "list", .query = form.query};
  if (!prefix.empty()) request.query["prefix"] = prefix;
  while (true) {
    XmlAnswer answer = client.call(request);
    if (!answer.root.starts_with("List")) throw odd_answer(client, "list", prefix);
    take(objects_in(answer));
    if (answer.fields["IsTruncated"] != "true") return;
    bool moves_on = false;
    for (const auto& [field, name] : form.markers) {
      const std::string& marker = answer.fields[field];
      if (!marker.empty()) moves_on |= std::exchange(request.query[name], marker) != marker;
    }
    if (!moves_on) throw odd_answer(client, "list", prefix);
  }
}

void delete_objects(S3Client& client, const std::vector<ListedObject>& objects) {
  constexpr size_t kMostInABatch = 1000;
  for (size_t first = 0; first < objects.size(); first += kMostInABatch) {
    std::string text = "<Delete><Quiet>true</Quiet>";
    for (const ListedObject& object :
         std::span(objects).subspan(first, std::min(kMostInABatch, objects.size() - first)))
      text += "<Object>" + xml_element("Key", object.key) +
              (object.id.empty() ? "" : xml_element("VersionId", object.id)) + "</Object>";
    text += "</Delete>";
    std::string digest(16, '\0');
    EVP_Digest(text.data(), text.size(), reinterpret_cast<unsigned char*>(digest.data()), nullptr,
               EVP_md5(), nullptr);
    XmlAnswer answer = client.call({.method = "POST",
                                    .verb = "remove objects from",
                                    .query = {{"delete", ""}},
                                    .headers = {{"content-md5", absl::Base64Escape(digest)}},
                                    .body = std::as_bytes(std::span(text))});
    for (auto& [name, fields] : answer.items) {
      if (name != "Error" || fields["Code"].starts_with("NoSuch")) continue;
      throw failure(
          fmt::format("cannot remove {} ({}); see the bucket's policy and its object lock, and "
                      "then run 'lockstep clean'",
                      client.bucket().name_of(fields["Key"]), fields["Code"].substr(0, 60)));
    }
  }
}

void abort_upload(S3Client& client, const std::string& key, const std::string& id) {
  unless_absent([&] {
    client.call({.method = "DELETE",
                 .verb = "abort the upload of",
                 .key = key,
                 .query = {{"uploadId", id}}});
  });
}

Upload::Upload(S3Client& client, std::string key, RunContext& context)
    : key_(std::move(key)), context_(context) {
  id_ = client.call({.method = "POST", .verb = "write", .key = key_, .query = {{"uploads", ""}}})
            .fields["UploadId"];
  if (id_.empty()) throw odd_answer(client, "write", key_);
  pb::AbortUpload undo;
  undo.set_target(client.bucket().url.text());
  undo.set_name(key_.substr(client.bucket().prefix.size()));
  undo.set_upload(id_);
  context_.owe(subject(client), undo);
}

std::string Upload::subject(const S3Client& client) const {
  return "the upload of " + client.bucket().name_of(key_);
}

uint32_t Upload::add_part() {
  const std::scoped_lock lock(mutex_);
  if (tags_.size() == kMostParts)
    throw bad_input(fmt::format("an object has at most {} parts; raise --block", kMostParts));
  tags_.emplace_back();
  return static_cast<uint32_t>(tags_.size());
}

void Upload::put_part(S3Client& client, uint32_t number, std::span<const std::byte> data) {
  client.call({.method = "PUT",
               .verb = "write",
               .key = key_,
               .query = {{"partNumber", std::to_string(number)}, {"uploadId", id_}},
               .body = data});
  const std::scoped_lock lock(mutex_);
  tags_[number - 1] = client.header("ETag");
  bytes_ += data.size();
}

void Upload::complete(S3Client& client) {
  std::string text = "<CompleteMultipartUpload>";
  for (size_t part = 0; part < tags_.size(); ++part)
    text += fmt::format("<Part><PartNumber>{}</PartNumber>{}</Part>", part + 1,
                        xml_element("ETag", tags_[part]));
  text += "</CompleteMultipartUpload>";
  const uint64_t repeats = client.repeats();
  XmlAnswer answer;
  try {
    answer = client.call({.method = "POST",
                          .verb = "complete",
                          .key = key_,
                          .query = {{"uploadId", id_}},
                          .body = std::as_bytes(std::span(text))});
  } catch (const Error& error) {
    // The first try may have worked, and lost only its answer.
    if (error.error_number() != ENOENT || client.repeats() == repeats) throw;
  }
  if (!answer.root.starts_with("CompleteMultipartUpload") && object_size(client, key_) != bytes_)
    throw odd_answer(client, "complete", key_);
  context_.discharge(subject(client));
}

void Upload::abort(S3Client& client) {
  abort_upload(client, key_, id_);
  context_.discharge(subject(client));
}

}  // namespace lockstep
