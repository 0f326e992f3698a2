#include "agent/targets/s3/s3_engine.h"

#include <absl/strings/numbers.h>
#include <fmt/format.h>
#include <condition_variable>
#include <deque>
#include <thread>

#include "agent/targets/s3/objects.h"

namespace lockstep {
namespace {

class S3Engine final : public Engine {
 public:
  S3Engine(std::vector<std::unique_ptr<S3Client>> clients, std::string key,
           const FileRequest& request, RunContext& context)
      : clients_(std::move(clients)),
        key_(std::move(key)),
        context_(context),
        end_(request.file.offset() + request.job.files().size()) {
    find_pieces();
    if (!request.writable && pieces_.empty())
      throw os_error("open", own().bucket().name_of(key_), ENOENT);
    if (request.fresh) {
      for (const auto& [offset, size] : std::exchange(pieces_, {}))
        delete_object(own(), key_at(offset));
    }
  }
  S3Engine(const S3Engine&) = delete;
  S3Engine& operator=(const S3Engine&) = delete;
  ~S3Engine() override {
    {
      const std::scoped_lock lock(mutex_);
      is_closing_ = true;
    }
    wanted_.notify_all();
    for (std::thread& thread : threads_) thread.join();
  }

  void start_threads() {
    for (size_t place = 0; clients_.size() > 1 && place < clients_.size(); ++place)
      threads_.emplace_back([this, place] { serve(*clients_[place]); });
  }

  bool submit(Operation& operation) override {
    const Transfer transfer{&operation, operation.writes() ? number_part(operation) : 0};
    if (threads_.empty()) {
      perform(own(), transfer);
      return true;
    }
    const std::scoped_lock lock(mutex_);
    waiting_.push_back(transfer);
    wanted_.notify_one();
    return false;
  }

  size_t reap(std::span<Operation*> done, Instant until) override {
    std::unique_lock lock(mutex_);
    answered_.wait_until(lock, std::min(until, monotonic_now() + 1s),
                         [&] { return failure_ || !done_.empty(); });
    if (failure_) std::rethrow_exception(failure_);
    const size_t count = std::min(done.size(), done_.size());
    std::copy_n(done_.begin(), count, done.begin());
    done_.erase(done_.begin(), done_.begin() + static_cast<ptrdiff_t>(count));
    return count;
  }

  void flush() override {
    if (upload_) upload_->complete(own());
    upload_.reset();
  }
  void evict() override {}
  void close() override { flush(); }
  void lock(LockMode /*mode*/, uint64_t /*offset*/, uint64_t /*length*/) override {
    throw bad_input("S3 has no locks; drop --lock");
  }

 private:
  struct Transfer {
    Operation* operation = nullptr;
    // 0 for a read, or for the write of a whole object.
    uint32_t part = 0;
  };

  // Only while nothing is in flight.
  S3Client& own() const { return *clients_[0]; }
  std::string key_at(uint64_t offset) const {
    return offset == 0 ? key_ : fmt::format("{}..{}", key_, offset);
  }

  void find_pieces() {
    list_objects(own(), Listing::kOneLevel, key_, [&](const std::vector<ListedObject>& page) {
      for (const ListedObject& object : page) {
        uint64_t offset = 0;
        if (object.key == key_ || (object.key.starts_with(key_ + "..") &&
                                   absl::SimpleAtoi(object.key.substr(key_.size() + 2), &offset)))
          pieces_[offset] = object.size;
      }
    });
  }

  uint32_t number_part(const Operation& write) {
    if (upload_ && write.offset != piece_ + pieces_[piece_])
      throw bad_input("S3 writes an object only from its start to its end; use the write test");
    if (!upload_) {
      pieces_[piece_ = write.offset] = 0;
      if (write.offset + write.length < end_) upload_.emplace(own(), key_at(piece_), context_);
    }
    pieces_[piece_] += write.length;
    return upload_ ? upload_->add_part() : 0;
  }

  void perform(S3Client& client, const Transfer& transfer) {
    const Operation& operation = *transfer.operation;
    std::span data(operation.buffer, operation.length);
    if (transfer.part > 0)
      return upload_->put_part(client, transfer.part,
                               data);  // NOLINT(bugprone-unchecked-optional-access)
    if (operation.writes()) return put_object(client, key_at(operation.offset), data);
    for (uint64_t offset = operation.offset; !data.empty();) {
      const auto after = pieces_.upper_bound(offset);
      const auto [start, size] =
          after == pieces_.begin() ? std::pair<const uint64_t, uint64_t>() : *std::prev(after);
      if (offset >= start + size)
        throw cut_short(client.bucket().name_of(key_) +
                        " is shorter than it was written; see what else uses the bucket");
      client.begin_get(key_at(start), offset - start,
                       std::min<uint64_t>(data.size(), start + size - offset));
      const size_t got = client.get_more(data);
      if (got == 0) throw os_error("read", client.bucket().name_of(key_), EIO);
      offset += got;
      data = data.subspan(got);
    }
  }

  void serve(S3Client& client) {
    std::unique_lock lock(mutex_);
    while (true) {
      wanted_.wait(lock, [&] { return is_closing_ || !waiting_.empty(); });
      if (is_closing_) return;
      const Transfer transfer = waiting_.front();
      waiting_.pop_front();
      lock.unlock();
      std::exception_ptr failure;
      try {
        perform(client, transfer);
      } catch (...) {
        failure = std::current_exception();
      }
      lock.lock();
      if (!failure_) failure_ = failure;
      done_.push_back(transfer.operation);
      answered_.notify_one();
    }
  }

  const std::vector<std::unique_ptr<S3Client>> clients_;
  const std::string key_;
  RunContext& context_;
  const uint64_t end_;
  // The objects' sizes by their offsets, and the offset of the one that is being written.
  std::map<uint64_t, uint64_t> pieces_;
  uint64_t piece_ = 0;
  std::optional<Upload> upload_;

  std::mutex mutex_;
  std::condition_variable wanted_;
  std::condition_variable answered_;
  std::deque<Transfer> waiting_;
  std::deque<Operation*> done_;
  std::exception_ptr failure_;
  bool is_closing_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace

std::unique_ptr<Engine> make_s3_engine(std::vector<std::unique_ptr<S3Client>> clients,
                                       std::string key, const FileRequest& request,
                                       RunContext& context) {
  auto engine = std::make_unique<S3Engine>(std::move(clients), std::move(key), request, context);
  engine->start_threads();
  return engine;
}

}  // namespace lockstep
