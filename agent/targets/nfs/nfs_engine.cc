#include "agent/targets/nfs/nfs_engine.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <nfsc/libnfs.h>

#include <algorithm>
#include <vector>

#include "agent/targets/nfs/commit.h"
#include "agent/targets/nfs/read_stream.h"
#include "agent/targets/nfs/uncommitted.h"
#include "common/units.h"

namespace lockstep {
namespace {

constexpr int kMostLostCommits = 5;
constexpr uint64_t kBytesBetweenEarlyCommits = 8 * kMiB;

// Like the kernel's client, it sends direct writes as stable ones.
bool writes_are_stable(const FileRequest& request) {
  return request.job.engine().direct() ||
         request.job.durability().sync_open() != pb::FileJob::NO_SYNC;
}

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
        flags_((request.writable ? O_RDWR : O_RDONLY) | O_NOFOLLOW |
               (writes_are_stable(request) ? O_SYNC : 0)),
        may_lose_writes_(request.writable && !writes_are_stable(request)),
        refill_(request.refill),
        transfers_(request.job.engine().depth(), Transfer{.engine = this}),
        connection_(std::move(connection)) {
    answered_.reserve(transfers_.size());
    delayed_.reserve(transfers_.size());
    connection_->across_outages([&] {
      file_ = request.fresh ? connection_->create(path_, flags_) : connection_->open(path_, flags_);
      if (may_lose_writes_) verifier_ = commit_nfs_file(*connection_, file_, 1, path_);
    });
    if (!request.writable && connection_->url().option("version") == 3) start_read_stream();
  }

  ~NfsEngine() override {
    // A version 4 server keeps state for an open file. After an error there is no one to tell.
    try {
      if (file_ != nullptr && in_flight_ == 0 && connection_->url().option("version") == 4) close();
    } catch (const Error&) {
      file_ = nullptr;
    }
    // Replies that are cancelled from here on must find nothing to do.
    closing_ = true;
  }

  bool submit(Operation& operation) override {
    if (uncommitted_.is_full()) flush();
    if (operation.writes() && may_lose_writes_) uncommitted_.add(operation);
    Transfer& transfer = transfers_[operation.slot];
    transfer.operation = &operation;
    transfer.moved = 0;
    ++in_flight_;
    send_next_part(transfer);
    return false;
  }

  size_t reap(std::span<Operation*> done, Instant until) override {
    size_t count = 0;
    try {
      if (answered_.empty()) await_answers(until);
      while (!answered_.empty() && count < done.size()) {
        Transfer& transfer = *answered_.back();
        answered_.pop_back();
        if (!take_answer(transfer)) continue;
        done[count++] = std::exchange(transfer.operation, nullptr);
        --in_flight_;
      }
    } catch (const NfsLost&) {
      recover();
    }
    return count;
  }

  // A server may leave its disks idle until a COMMIT, and the link would then idle during that.
  void write_behind(const Operation& written) override {
    unasked_bytes_ += written.length;
    if (!may_lose_writes_ || is_committing_ || unasked_bytes_ < kBytesBetweenEarlyCommits) return;
    unasked_bytes_ = 0;
    is_committing_ = nfs_fsync_async(connection_->get(), file_, on_early_commit, this) == 0;
  }

  void flush() override {
    for (int lost_commits = 0; !try_to_commit(); ++lost_commits) {
      if (lost_commits < kMostLostCommits) continue;
      throw failure(fmt::format(
          "the server lost what was written to {} each time that it was sent; look in its log",
          connection_->name_of(path_)));
    }
    connection_->check(early_commit_error_, "commit", path_);
    ++connection_->traffic().commits;
    uncommitted_.clear();
    for (const Transfer& transfer : transfers_) {
      const Operation* unanswered = transfer.operation;
      if (unanswered != nullptr && unanswered->writes()) uncommitted_.add(*unanswered);
    }
  }

  // There is no cache on this side.
  void evict() override {}

  void close() override {
    if (!uncommitted_.empty()) flush();
    try {
      connection_->check(connection_->call(nfs_close_async, std::exchange(file_, nullptr)), "close",
                         path_);
    } catch (const NfsLost&) {
      // The data is safe, and the server will forget that the file was open.
      return;
    }
  }

  void lock(LockMode /*mode*/, uint64_t /*offset*/, uint64_t /*length*/) override {
    throw bad_input("an nfs:// target has no locks; mount the export and give the directory");
  }

  void describe(std::map<std::string, std::string>& method) const override {
    method["nfs_client"] = fmt::format("libnfs, NFSv{}", connection_->url().option("version"));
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

  void await_answers(Instant until) {
    if (!delayed_.empty() && monotonic_now() >= retry_at_) {
      for (Transfer* transfer : delayed_) send_next_part(*transfer);
      delayed_.clear();
    }
    if (!delayed_.empty()) until = std::min(until, retry_at_);
    reads_ ? reads_->serve(until) : connection_->serve(until);
  }

  void start_read_stream() {
    reads_.emplace(*connection_, file_, transfers_.size(), [this](uint32_t slot, int status) {
      answered_.push_back(&transfers_[slot]);
      transfers_[slot].status = status;
      if (status > 0) connection_->traffic().count(false, status);
    });
  }

  // Whether the operation is complete.
  bool take_answer(Transfer& transfer) {
    if (transfer.status == -ENOTCONN) throw NfsLost(connection_->url());
    if (transfer.status == -EAGAIN) {
      const Instant again_at = connection_->note_delay();
      if (delayed_.empty()) retry_at_ = again_at;
      delayed_.push_back(&transfer);
      return false;
    }
    if (transfer.status <= 0) fail(transfer);
    connection_->note_service();
    losses_ = 0;
    transfer.moved += transfer.status;
    if (transfer.moved >= transfer.operation->length) return true;
    send_next_part(transfer);
    return false;
  }

  // False if the writes had to be sent again, and so need another commit.
  bool try_to_commit() {
    try {
      const bool intact = resend_if_lost(commit_nfs_file(*connection_, file_, 0, path_));
      while (is_committing_) connection_->serve(Instant::max());
      losses_ = 0;
      return intact;
    } catch (const NfsLost&) {
      recover();
      return false;
    }
  }

  // Opens the file on a new connection, and sends what the old one or the server has lost.
  void recover() {
    file_ = nullptr;
    connection_->reconnect(++losses_);
    connection_->across_outages([&] {
      file_ = connection_->open(path_, flags_);
      if (may_lose_writes_) resend_if_lost(commit_nfs_file(*connection_, file_, 1, path_));
    });
    if (reads_) start_read_stream();
    is_committing_ = false;
    answered_.clear();
    delayed_.clear();
    for (Transfer& transfer : transfers_) {
      transfer.moved = 0;
      if (transfer.operation != nullptr) send_next_part(transfer);
    }
  }

  // Returns whether nothing was lost.
  bool resend_if_lost(uint64_t verifier) {
    const bool intact = verifier == verifier_ || uncommitted_.empty();
    if (!intact && !refill_) {
      throw failure(fmt::format("the server restarted, and may have lost writes to {}; run again",
                                connection_->name_of(path_)));
    }
    if (!intact) uncommitted_.replay(write_limit_, [&](Operation& write) { resend(write); });
    verifier_ = verifier;
    return intact;
  }

  void resend(Operation& write) {
    refill_(write);
    for (size_t at = 0; at < write.length;) {
      const int moved = connection_->call(start_nfs_write, file_, write.buffer + at,
                                          write.offset + at, write.length - at);
      at += connection_->check(moved == 0 ? -ENOSPC : moved, "write", path_);
    }
    connection_->traffic().resent_bytes += write.length;
  }

  void send_next_part(Transfer& transfer) {
    const Operation& operation = *transfer.operation;
    std::byte* buffer = operation.buffer + transfer.moved;
    const uint64_t offset = operation.offset + transfer.moved;
    const size_t length = std::min(operation.length - transfer.moved,
                                   operation.writes() ? write_limit_ : read_limit_);
    if (reads_) {
      reads_->queue(operation.slot, keeps_data_ ? buffer : nullptr, offset,
                    static_cast<uint32_t>(length));
      return;
    }
    nfs_context* context = connection_->get();
    const int queued =
        operation.writes()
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
    engine.connection_->traffic().count(operation.writes(), status);
    if (!operation.writes() && engine.keeps_data_) {
      keep_read_data(operation.buffer + transfer.moved, data,
                     std::min<size_t>(status, operation.length - transfer.moved));
    }
  }

  static void on_early_commit(int status, nfs_context* /*context*/, void* /*data*/, void* self) {
    NfsEngine& engine = *static_cast<NfsEngine*>(self);
    engine.is_committing_ = false;
    if (status == 0 && !engine.closing_) ++engine.connection_->traffic().commits;
    // A server may tell of these only once. The last commit makes up for any other failure.
    if (status == -EIO || status == -ENOSPC || status == -EDQUOT)
      engine.early_commit_error_ = status;
  }

  [[noreturn]] void fail(const Transfer& transfer) const {
    const Operation& operation = *transfer.operation;
    if (transfer.status == 0 && !operation.writes()) {
      throw cut_short(fmt::format("{} ends before offset {}; find what truncated it",
                                  connection_->name_of(path_),
                                  operation.offset + operation.length));
    }
    throw connection_->error(transfer.status == 0 ? -ENOSPC : transfer.status,
                             operation.writes() ? "write" : "read",
                             fmt::format("{} at offset {}", path_, operation.offset));
  }

  const std::string path_;
  const bool keeps_data_;
  const size_t read_limit_;
  const size_t write_limit_;
  const int flags_;
  const bool may_lose_writes_;
  const std::function<void(Operation&)> refill_;
  // Unchanged since before the first of the uncommitted writes.
  uint64_t verifier_ = 0;
  UncommittedWrites uncommitted_;
  uint64_t unasked_bytes_ = 0;
  bool is_committing_ = false;
  int early_commit_error_ = 0;
  // Connections lost since the last operation was served.
  int losses_ = 0;
  std::vector<Transfer> transfers_;
  std::vector<Transfer*> delayed_;
  Instant retry_at_;
  std::vector<Transfer*> answered_;
  size_t in_flight_ = 0;
  bool closing_ = false;
  nfsfh* file_ = nullptr;
  // For a file that is only read, so that libnfs has no other call to make meanwhile.
  std::optional<ReadStream> reads_;
  // Last, since destroying it calls back.
  std::unique_ptr<NfsConnection> connection_;
};

}  // namespace

std::unique_ptr<Engine> make_nfs_engine(std::unique_ptr<NfsConnection> connection,
                                        const std::string& path, const FileRequest& request) {
  return std::make_unique<NfsEngine>(std::move(connection), path, request);
}

}  // namespace lockstep
