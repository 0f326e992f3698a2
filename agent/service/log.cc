#include "agent/service/log.h"

#include <spdlog/sinks/base_sink.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <condition_variable>
#include <csignal>
#include <mutex>
#include <thread>

#include "common/clock.h"
#include "common/descriptor.h"
#include "common/error.h"
#include "common/units.h"

namespace lockstep {
namespace {

constexpr size_t kMostHeldLogBytes = 256 * kKiB;

class PatientSink final : public spdlog::sinks::base_sink<std::mutex> {
 public:
  void write_for_ever() {
    std::unique_lock lock(mutex_);
    while (true) {
      changed_.wait(lock, [this] { return !held_.empty(); });
      std::string text = std::exchange(held_, {});
      if (dropped_ > 0) {
        text += fmt::format("{} lines were dropped while nobody read this log\n", dropped_);
      }
      dropped_ = 0;
      writing_ = true;
      lock.unlock();
      try {
        write_all(STDERR_FILENO, text, "the log");
      } catch (const Error&) {
        text.clear();
      }
      lock.lock();
      writing_ = false;
      changed_.notify_all();
    }
  }

  void drain(Nanos limit) {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, limit, [this] { return held_.empty() && !writing_; });
  }

 private:
  void sink_it_(const spdlog::details::log_msg& message) override {
    if (held_.size() > kMostHeldLogBytes) {
      ++dropped_;
      return;
    }
    spdlog::memory_buf_t line;
    formatter_->format(message, line);
    held_.append(line.data(), line.size());
    changed_.notify_all();
  }
  void flush_() override {}

  std::condition_variable changed_;
  std::string held_;
  size_t dropped_ = 0;
  bool writing_ = false;
};

const std::shared_ptr<PatientSink>& patient_sink() {
  static const auto kSink = std::make_shared<PatientSink>();
  return kSink;
}

}  // namespace

AgentLog::AgentLog(const std::string& level) {
  spdlog::set_default_logger(std::make_shared<spdlog::logger>("agent", patient_sink()));
  spdlog::set_level(spdlog::level::from_str(level));
  if (level == "off") return;
  // The writer takes none of the signals that the main thread waits for.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &before);
  std::thread([sink = patient_sink()] { sink->write_for_ever(); }).detach();
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

AgentLog::~AgentLog() { patient_sink()->drain(1s); }

}  // namespace lockstep
