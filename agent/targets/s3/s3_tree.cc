#include "agent/targets/s3/s3_tree.h"

#include <fmt/format.h>

#include "agent/targets/s3/objects.h"

namespace lockstep {
namespace {

class S3Tree final : public Tree {
 public:
  S3Tree(std::unique_ptr<S3Client> client, std::string root, RunContext& context)
      : client_(std::move(client)), root_(std::move(root)), context_(context) {}

  bool holds_objects() const override { return true; }
  void expect_bytes(uint64_t size) override { expected_ = size; }
  void read_only_parts() override { reads_parts_ = true; }

  int open(const std::string& path, Use use) override {
    key_ = root_ + path;
    at_ = 0;
    to_write_ = std::exchange(expected_, std::nullopt);
    is_writing_ = use != Use::kRead;
    return errno_of([&] {
      if (use == Use::kCreate && !to_write_) return claim();
      if (use != Use::kRead) return 0;
      const std::optional<uint64_t> size =
          reads_parts_ ? object_size(*client_, key_) : client_->begin_get(key_);
      size_ = size.value_or(0);
      return size ? 0 : ENOENT;
    });
  }

  std::optional<uint64_t> size() override { return size_; }

  size_t read(std::span<std::byte> data, uint64_t offset) override {
    if (offset >= size_) return 0;
    if (reads_parts_ || offset != at_)
      client_->begin_get(
          key_, offset,
          reads_parts_ ? std::min<uint64_t>(data.size(), size_ - offset) : size_ - offset);
    const size_t got = client_->get_more(data);
    at_ = offset + got;
    return got;
  }

  // Each write is the whole object, or its next part.
  size_t write(std::span<const std::byte> data, uint64_t offset) override {
    if (offset != at_ || (offset > 0 && !upload_)) throw unable("write into the middle of");
    if (offset == 0 && data.size() < to_write_.value_or(0))
      upload_.emplace(*client_, key_, context_);
    upload_ ? upload_->put_part(*client_, upload_->add_part(), data)
            : put_object(*client_, key_, data);
    at_ += data.size();
    return data.size();
  }

  void close() override {
    client_->end_get();
    if (is_writing_ && to_write_ == 0) put_object(*client_, key_, {});
    if (upload_) at_ == to_write_ ? upload_->complete(*client_) : upload_->abort(*client_);
    upload_.reset();
  }

  void stat(const std::string& path) override {
    if (!object_size(*client_, root_ + path)) throw error("examine", path, ENOENT);
  }
  void unlink(const std::string& path) override { delete_object(*client_, root_ + path); }

  int list(const std::string& path, const Visit& visit) override {
    const std::string prefix = path == "." ? root_ : root_ + path + "/";
    const auto take = [&](const std::vector<ListedObject>& page) {
      for (const ListedObject& object : page) {
        // Some programs mark a folder with an empty object of its name.
        if (object.key.size() <= prefix.size() || !object.key.starts_with(prefix)) continue;
        const std::string name = object.key.substr(
            prefix.size(), object.key.size() - prefix.size() - (object.is_prefix ? 1 : 0));
        visit(name, name == "." || name == ".." ? Entry::kSpecial
                    : object.is_prefix          ? Entry::kDirectory
                                                : Entry::kFile);
      }
    };
    return errno_of([&] {
      list_objects(*client_, Listing::kOneLevel, prefix, take);
      return 0;
    });
  }

  bool make_directory(const std::string& /*path*/) override { return true; }
  void remove_directory(const std::string& /*path*/) override {}
  void enter(const std::string& directory) override { root_ += directory + "/"; }
  int link(const std::string& /*from*/, const std::string& /*to*/) override { return EOPNOTSUPP; }
  void access(const std::string& /*path*/) override { throw unable("ask for access to"); }
  void chmod(const std::string& /*path*/, uint32_t /*mode*/) override {
    throw unable("change the mode of");
  }
  void rename(const std::string& /*from*/, const std::string& /*to*/) override {
    throw unable("rename");
  }
  void count_names(const std::function<bool(size_t)>& /*on_batch*/) override {
    throw unable("count the names beside");
  }
  uint64_t reconnects() const override { return client_->repeats(); }
  std::string name_of(const std::string& path) const override {
    return client_->bucket().name_of(path == "." ? root_ : root_ + path);
  }

 private:
  static Error unable(std::string_view verb) {
    return bad_input(fmt::format("S3 cannot {} an object; choose another test", verb));
  }

  // Those that concern one object, and that a caller may pass over.
  template <typename Action>
  static int errno_of(const Action& action) {
    try {
      return action();
    } catch (const Error& error) {
      const int number = error.error_number();
      if (number != ENOENT && number != EEXIST && number != EACCES && number != EOPNOTSUPP) throw;
      return number;
    }
  }

  int claim() {
    const uint64_t repeats = client_->repeats();
    const int number = errno_of([&] {
      put_object(*client_, key_, {}, true);
      return 0;
    });
    // An earlier try may have made it.
    return number == EEXIST && client_->repeats() != repeats ? 0 : number;
  }

  const std::unique_ptr<S3Client> client_;
  std::string root_;
  RunContext& context_;
  bool reads_parts_ = false;
  std::optional<uint64_t> expected_;
  // Of the open object.
  std::string key_;
  bool is_writing_ = false;
  std::optional<uint64_t> to_write_;
  uint64_t size_ = 0;
  uint64_t at_ = 0;
  std::optional<Upload> upload_;
};

}  // namespace

std::unique_ptr<Tree> make_s3_tree(std::unique_ptr<S3Client> client, std::string root,
                                   RunContext& context) {
  return std::make_unique<S3Tree>(std::move(client), std::move(root), context);
}

}  // namespace lockstep
