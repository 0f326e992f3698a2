#include "agent/targets/nfs/nfs_engine.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <nfsc/libnfs.h>

#include <algorithm>
#include <vector>

#include "common/units.h"

namespace lockstep {
namespace {

class NfsEngine final : public Engine {
 public:
  NfsEngine(std::unique_ptr<NfsConnection> connection, std::string path, const FileRequest& request)
      : path_(std::move(path)),
        // A large block has reached this process either way. If nothing will look at it, a second
        // copy would only slow the test.
        keeps_data_(request.job.source().block() <= 4 * kKiB || request.job.data().verify() ||
                    request.job.source().access() == pb::FileJob::COPY),
        read_limit_(connection->read_limit()),
        write_limit_(connection->write_limit()),
        transfers_(request.job.engine().depth(), Transfer{.engine = this}),
        connection_(std::move(connection)) {
    answered_.reserve(transfers_.size());
    const int sync = request.job.durability().sync_open() == pb::FileJob::NO_SYNC ? 0 : O_SYNC;
    const int flags = (request.writable ? O_RDWR : O_RDONLY) | O_NOFOLLOW | sync;
    file_ = request.fresh ? connection_->create(path_, flags) : connection_->open(path_, flags);
  }

  ~NfsEngine() override {
    // A version 4 server keeps state for an open file. After an error there is no one to tell.
    try {
      if (file_ != nullptr && in_flight_ == 0 && connection_->url().version == 4) close();
    } catch (const Error&) {
      file_ = nullptr;
    }
    // Replies that are cancelled from here on must find nothing to do.
    closing_ = true;
  }

  bool submit(Operation& operation) override {
    Transfer& transfer = transfers_[operation.slot];
    transfer.operation = &operation;
    transfer.moved = 0;
    ++in_flight_;
    send_next_part(transfer);
    return false;
  }

  size_t reap(std::span<Operation*> done, Instant until) override {
    if (answered_.empty()) connection_->serve(until);
    size_t count = 0;
    while (!answered_.empty() && count < done.size()) {
      Transfer& transfer = *answered_.back();
      answered_.pop_back();
      if (transfer.status <= 0) fail(transfer);
      transfer.moved += transfer.status;
      if (transfer.moved < transfer.operation->length) {
        send_next_part(transfer);
      } else {
        done[count++] = transfer.operation;
        --in_flight_;
      }
    }
    return count;
  }

  void flush() override {
    connection_->check(connection_->call(nfs_fsync_async, file_), "commit", path_);
    ++connection_->traffic().commits;
  }

  // There is no cache on this side.
  void evict() override {}

  void close() override {
    nfsfh* file = std::exchange(file_, nullptr);
    connection_->check(connection_->call(nfs_close_async, file), "close", path_);
  }

  void lock(LockMode /*mode*/, uint64_t /*offset*/, uint64_t /*length*/) override {
    throw bad_input("an nfs:// target has no locks; mount the export and give the directory");
  }

  void describe(std::map<std::string, std::string>& method) const override {
    method["nfs_client"] = fmt::format("libnfs, NFSv{}", connection_->url().version);
  }

 private:
  // An operation larger than the server's limit goes a part at a time, so that the calls in flight
  // never exceed --depth.
  struct Transfer {
    NfsEngine* engine = nullptr;
    Operation* operation = nullptr;
    size_t moved = 0;
    // The last part's bytes, or -errno.
    int status = 0;
  };

  void send_next_part(Transfer& transfer) {
    const Operation& operation = *transfer.operation;
    std::byte* buffer = operation.buffer + transfer.moved;
    const uint64_t offset = operation.offset + transfer.moved;
    const size_t length =
        std::min(operation.length - transfer.moved, operation.write ? write_limit_ : read_limit_);
    nfs_context* context = connection_->get();
    const int queued =
        operation.write
            ? start_nfs_write(context, file_, buffer, offset, length, on_answer, &transfer)
            : start_nfs_read(context, file_, buffer, offset, length, on_answer, &transfer);
    if (queued < 0) throw connection_->error(-ENOMEM, "send a call for", path_);
  }

  static void on_answer(int status, nfs_context* /*context*/, void* data, void* private_data) {
    Transfer& transfer = *static_cast<Transfer*>(private_data);
    NfsEngine& engine = *transfer.engine;
    if (engine.closing_) return;
    engine.answered_.push_back(&transfer);
    transfer.status = status < 0 ? engine.connection_->cause_of(status) : status;
    if (status <= 0) return;
    const Operation& operation = *transfer.operation;
    engine.connection_->traffic().count(operation.write, status);
    if (!operation.write && engine.keeps_data_) {
      keep_read_data(operation.buffer + transfer.moved, data,
                     std::min<size_t>(status, operation.length - transfer.moved));
    }
  }

  [[noreturn]] void fail(const Transfer& transfer) const {
    const Operation& operation = *transfer.operation;
    if (transfer.status == 0 && !operation.write) {
      throw failure(fmt::format("{} ends before offset {}; find what truncated it",
                                connection_->name_of(path_), operation.offset + operation.length));
    }
    throw connection_->error(transfer.status == 0 ? -ENOSPC : transfer.status,
                             operation.write ? "write" : "read",
                             fmt::format("{} at offset {}", path_, operation.offset));
  }

  const std::string path_;
  const bool keeps_data_;
  const size_t read_limit_;
  const size_t write_limit_;
  std::vector<Transfer> transfers_;
  std::vector<Transfer*> answered_;
  size_t in_flight_ = 0;
  bool closing_ = false;
  nfsfh* file_ = nullptr;
  // Last, since destroying it calls back.
  std::unique_ptr<NfsConnection> connection_;
};

}  // namespace

std::unique_ptr<Engine> make_nfs_engine(std::unique_ptr<NfsConnection> connection,
                                        const std::string& path, const FileRequest& request) {
  return std::make_unique<NfsEngine>(std::move(connection), path, request);
}

}  // namespace lockstep
