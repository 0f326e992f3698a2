#include <fcntl.h>

#include <cstdio>
#include <vector>

#include "agent/engines/file_engine.h"
#include "common/error.h"

namespace lockstep {
namespace {

// fread and fwrite, through a buffer of one block or of the C library's usual size.
class StdioEngine final : public FileEngine {
 public:
  explicit StdioEngine(OpenFile opened)
      : FileEngine(std::move(opened)),
        buffer_(std::max<size_t>(file().job.source().block(), BUFSIZ)) {
    Descriptor copy(checked(::fcntl(fd(), F_DUPFD_CLOEXEC, 0), "open", file().path));
    stream_.reset(::fdopen(copy.get(), file().writable ? "r+" : "r"));
    if (!stream_) throw os_error("open", file().path);
    copy.release();
    std::setvbuf(stream_.get(), buffer_.data(), _IOFBF, buffer_.size());
  }

  bool submit(Operation& operation) override {
    // C also demands a seek between reading and writing.
    if (operation.offset != position_ || operation.writes() != writing_) {
      checked(::fseeko(stream_.get(), static_cast<off_t>(operation.offset), SEEK_SET),
              writing_ ? "write" : "seek in", file().path);
    }
    const size_t moved = operation.writes()
                             ? std::fwrite(operation.buffer, 1, operation.length, stream_.get())
                             : std::fread(operation.buffer, 1, operation.length, stream_.get());
    if (moved < operation.length) fail(operation, std::feof(stream_.get()) != 0 ? 0 : -errno);
    position_ = operation.offset + operation.length;
    writing_ = operation.writes();
    return true;
  }

  void flush() override {
    empty_buffer();
    FileEngine::flush();
  }

  void flush_data() override {
    empty_buffer();
    FileEngine::flush_data();
  }

  void evict() override {
    empty_buffer();
    FileEngine::evict();
  }

  void lock(LockMode mode, uint64_t offset, uint64_t length) override {
    if (mode == LockMode::kNone) empty_buffer();
    FileEngine::lock(mode, offset, length);
  }

  void close() override {
    checked(std::fclose(stream_.release()), "close", file().path);
    FileEngine::close();
  }

 private:
  struct Closer {
    void operator()(FILE* stream) const { std::fclose(stream); }
  };

  void empty_buffer() { checked(std::fflush(stream_.get()), "write", file().path); }

  std::vector<char> buffer_;
  std::unique_ptr<FILE, Closer> stream_;
  uint64_t position_ = 0;
  bool writing_ = false;
};

}  // namespace

std::unique_ptr<Engine> make_stdio_engine(OpenFile file) {
  return std::make_unique<StdioEngine>(std::move(file));
}

}  // namespace lockstep
