#include <fmt/format.h>

#include "agent/probes/memory.h"
#include "agent/targets/s3/objects.h"
#include "agent/targets/s3/s3_engine.h"
#include "agent/targets/s3/s3_tree.h"
#include "agent/targets/volume/client_settings.h"
#include "agent/targets/volume/witness.h"
#include "common/scratch_names.h"
#include "common/text.h"

namespace lockstep {
namespace {

// Before any load, a server has no reason to keep us waiting.
constexpr Nanos kPatienceAtFirst = 15s;

bool is_own_key(std::string_view beneath_scratch) {
  return std::ranges::all_of(split(beneath_scratch, '/'), is_own_name);
}

// Its requests are no part of any figure.
class ObjectMarker final : public Marker {
 public:
  ObjectMarker(std::shared_ptr<Bucket> bucket, std::string key)
      : bucket_(std::move(bucket)), key_(std::move(key)) {}

  Occupancy read() override {
    return occupancy_of_marker(bucket_->name_of(key_), object_size(*connect(), key_));
  }
  // One that another host has removed must stay so.
  void write(Occupancy occupancy) override {
    const std::array<std::byte, static_cast<size_t>(Occupancy::kAsked)> zeros{};
    if (read() != occupancy)
      put_object(*connect(), key_, std::span(zeros).first(static_cast<size_t>(occupancy)));
  }

 private:
  std::unique_ptr<S3Client> connect() const {
    return std::make_unique<S3Client>(bucket_, std::make_shared<ObjectTraffic>(*bucket_));
  }

  std::shared_ptr<Bucket> bucket_;
  std::string key_;
};

// An s3:// target. A scratch directory is a prefix with a marker, and follows the rules in
// agent/targets/mounted/scratch.h.
class S3Volume final : public Volume {
 public:
  S3Volume(const std::string& target, RunContext& context)
      : context_(context),
        target_(target),
        bucket_(Bucket::of(target, context)),
        traffic_(std::make_shared<ObjectTraffic>(*bucket_)) {}

  pb::TargetFacts inspect() override {
    const auto client = connect();
    client->set_patience(kPatienceAtFirst);
    // Unlike that of a HEAD, a refusal of this says why.
    const XmlAnswer answer = client->call(
        {.verb = "list",
         .query = {{"list-type", "2"}, {"max-keys", "1"}, {"prefix", bucket_->prefix}}});
    if (answer.root != "ListBucketResult")
      throw bad_input(
          bucket_->gateways[0].name +
          " does not answer as S3 does; check the endpoint, which may be the server's console");
    pb::TargetFacts facts;
    facts.set_file_system("s3");
    facts.set_available_bytes(UINT64_MAX);
    facts.set_available_memory_bytes(available_memory_bytes());
    facts.set_space_id(bucket_->name_of(""));
    facts.set_has_hidden_cache(true);
    facts.mutable_mount()->set_network(true);
    facts.mutable_mount()->set_source(printable(bucket_->name_of(bucket_->prefix)));
    add_client_settings(*facts.mutable_mount(),
                        {{"s3.region", bucket_->region},
                         {"s3.addressing", bucket_->path == "/" ? "virtual" : "path"}},
                        client->socket());
    return facts;
  }

  void make_scratch(const std::string& name, bool keep) override {
    const auto client = connect();
    if (!object_size(*client, marker_of(name))) {
      // Hosts that keep files together each come here, and the others may have begun already.
      if (holds_objects(*client, root_of(name)) && !(keep && object_size(*client, marker_of(name))))
        throw not_ours(name);
      try {
        put_object(*client, marker_of(name), {});
      } catch (const Error& error) {
        throw error.error_number() == EACCES ? error.as_bad_input() : error;
      }
    }
    context_.state<MarkerKeeper>().hold(target_ + "/" + name,
                                        std::make_shared<ObjectMarker>(bucket_, marker_of(name)),
                                        Occupancy::kRemoteRun);
  }

  bool remove_scratch(const std::string& name) override {
    leave_scratch(name);
    const auto client = connect();
    if (!object_size(*client, marker_of(name))) return true;
    abort_uploads(*client, root_of(name));
    // Deleting may move a listing's pages, so the pass that finds nothing decides.
    Remains remains;
    for (int pass = 0;
         pass < kMostPasses && (remains = remove_own_objects(*client, name)).removed > 0; ++pass) {
    }
    if (!remains.has_others) delete_objects(*client, remains.markers);
    return !remains.has_others;
  }

  void leave_scratch(const std::string& name) override {
    context_.state<MarkerKeeper>().release(target_ + "/" + name);
  }

  std::vector<FoundScratch> list_scratches(const std::string& only) override {
    std::vector<std::string> names;
    const auto client = connect();
    list_objects(*client, Listing::kOneLevel, bucket_->prefix + std::string(kScratchPrefix),
                 [&](const auto& page) {
                   for (const ListedObject& object : page) {
                     if (object.is_prefix &&
                         object.key.starts_with(bucket_->prefix + std::string(kScratchPrefix)))
                       names.push_back(object.key.substr(
                           bucket_->prefix.size(), object.key.size() - bucket_->prefix.size() - 1));
                   }
                 });
    std::vector<FoundScratch> found;
    for (const std::string& name : names) {
      if ((only.empty() || name == only) && object_size(*client, marker_of(name)))
        found.push_back({name, false, std::make_unique<ObjectMarker>(bucket_, marker_of(name))});
    }
    return found;
  }

  bool shows_scratch(const std::string& name) override {
    return object_size(*connect(), marker_of(name)).has_value();
  }

  std::unique_ptr<Engine> open(const FileRequest& request) override {
    if (!is_own_name(request.file.name()))
      throw bad_input("on S3, Lockstep works only on objects that it has named");
    std::vector<std::unique_ptr<S3Client>> clients(std::max(request.job.engine().depth(), 1U));
    for (auto& client : clients) {
      client = connect();
      context_.show_life();
    }
    const std::string key =
        require_scratch(*clients[0], request.file.scratch()) + request.file.name();
    return make_s3_engine(std::move(clients), key, request, context_);
  }

  std::unique_ptr<Tree> open_tree(const std::string& scratch, bool /*direct*/) override {
    auto client = connect();
    const std::string root = scratch.empty() ? bucket_->prefix : require_scratch(*client, scratch);
    return make_s3_tree(std::move(client), root, context_);
  }

  std::vector<pb::Counter> read_counters() override {
    std::vector<pb::Counter> counters = traffic_->counters();
    add_link_counters(counters, context_, target_);
    return counters;
  }

  Gauges gauges() override {
    Gauges gauges = path_gauges(context_, target_);
    gauges.emplace_back([traffic = traffic_]() -> Reading {
      traffic->start_clock();
      return [traffic](double /*seconds*/, Signals& signals) {
        traffic->stop_clock();
        signals["awaited_calls"] = static_cast<double>(traffic->timed_requests());
      };
    });
    return gauges;
  }

  void describe(pb::Record& record) const override {
    traffic_->describe(record);
    (*record.mutable_method())["payload"] =
        bucket_->url.word("payload") == "signed" ? "signed" : "unsigned";
  }

 private:
  static constexpr int kMostPasses = 5;
  struct Remains {
    size_t removed = 0;
    bool has_others = false;
    std::vector<ListedObject> markers;
  };

  std::unique_ptr<S3Client> connect() const {
    return std::make_unique<S3Client>(bucket_, traffic_);
  }

  std::string root_of(const std::string& name) const {
    require_scratch_name(name);
    return bucket_->prefix + name + "/";
  }
  std::string marker_of(const std::string& name) const { return root_of(name) + kScratchMarker; }

  Error not_ours(const std::string& name) const {
    return bad_input(bucket_->name_of(root_of(name)) +
                     " is gone, or is not a prefix that Lockstep made; use another name");
  }

  std::string require_scratch(S3Client& client, const std::string& name) const {
    if (!object_size(client, marker_of(name))) throw not_ours(name);
    return root_of(name);
  }

  static bool holds_objects(S3Client& client, const std::string& root) {
    const XmlAnswer answer = client.call(
        {.verb = "list", .query = {{"list-type", "2"}, {"max-keys", "1"}, {"prefix", root}}});
    return answer.fields.contains("Contents");
  }

  // The keys may lack the right to a listing, and the server the means.
  template <typename Action>
  static bool if_able(const Action& action) {
    try {
      action();
      return true;
    } catch (const Error& error) {
      if (error.error_number() != EACCES && error.error_number() != EOPNOTSUPP) throw;
      return false;
    }
  }

  // MinIO lists no upload for a prefix that is not a whole key.
  void abort_uploads(S3Client& client, const std::string& root) const {
    const auto abort_own = [&](const std::vector<ListedObject>& page) {
      for (const ListedObject& upload : page) {
        if (upload.key.starts_with(root) && is_own_key(upload.key.substr(root.size())))
          abort_upload(client, upload.key, upload.id);
        context_.show_life();
      }
    };
    for (const std::string& prefix : {root, std::string()})
      if_able([&] { list_objects(client, Listing::kUploads, prefix, abort_own); });
  }

  Remains remove_own_objects(S3Client& client, const std::string& name) const {
    const std::string root = root_of(name);
    Remains remains;
    const auto remove_own = [&](const std::vector<ListedObject>& page) {
      std::vector<ListedObject> own;
      for (const ListedObject& object : page) {
        // Some servers list their own folders.
        if (!object.key.starts_with(root) || object.key.ends_with('/')) continue;
        if (object.key == marker_of(name)) {
          remains.markers.push_back(object);
        } else if (is_own_key(object.key.substr(root.size()))) {
          own.push_back(object);
        } else {
          remains.has_others = true;
        }
      }
      delete_objects(client, own);
      remains.removed += own.size();
      context_.show_life();
    };
    if (!if_able([&] { list_objects(client, Listing::kVersions, root, remove_own); }))
      list_objects(client, Listing::kAllLevels, root, remove_own);
    return remains;
  }

  RunContext& context_;
  const std::string target_;
  const std::shared_ptr<Bucket> bucket_;
  const std::shared_ptr<ObjectTraffic> traffic_;
};

}  // namespace

std::unique_ptr<Volume> open_s3_volume(const std::string& target, RunContext& context) {
  return std::make_unique<S3Volume>(target, context);
}

}  // namespace lockstep
