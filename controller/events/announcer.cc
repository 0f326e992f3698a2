#include "controller/events/announcer.h"

#include <absl/strings/str_replace.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "common/error.h"
#include "common/text.h"
#include "controller/events/webhook.h"
#include "controller/store/json.h"

namespace lockstep {
namespace {

constexpr Nanos kPostLimit = 10s;
// The pause doubles after each try, so an event is tried for about 17 minutes.
constexpr Nanos kFirstPause = 1s;
constexpr int kMostTries = 11;
constexpr size_t kMostWaitingEvents = 200;
constexpr Nanos kPatienceAtTheEnd = 5s;

// Slack reads <...> as a mention or a link, and Mattermost reads @name.
std::string chat_json(pb::Event event) {
  event.set_text(
      absl::StrReplaceAll(event.text(),
                          {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"@", "@\u200b"}}) +
      (event.link().empty() ? "" : " " + event.link()));
  return message_json(event);
}

}  // namespace

// Posts events in their order.
class Announcer::Outbox {
 public:
  Outbox(const std::string& url, Complain complain)
      : webhook_(url), complain_(std::move(complain)) {}

  void add(std::string json) {
    const std::scoped_lock lock(mutex_);
    if (waiting_.size() == kMostWaitingEvents) {
      // The first is being tried, and the latest say most about the present.
      waiting_.erase(waiting_.begin() + 1);
      give_up("too many are waiting for it");
    }
    waiting_.push_back(std::move(json));
    changed_.notify_all();
  }

  void post_until_closed() {
    std::unique_lock lock(mutex_);
    for (int tries = 0;;) {
      changed_.wait(lock, [&] { return is_closed_ || !waiting_.empty(); });
      if (is_closed_) return;
      const std::string json = waiting_.front();
      lock.unlock();
      const auto [error, is_worth_a_try] = try_to_post(json);
      lock.lock();
      last_error_ = error;
      if (is_worth_a_try && ++tries < kMostTries) {
        changed_.wait_for(lock, kFirstPause * (1 << (tries - 1)), [&] { return is_closed_; });
        continue;
      }
      if (!error.empty() && !is_closed_) give_up(error);
      tries = 0;
      waiting_.pop_front();
      changed_.notify_all();
    }
  }

  void close() {
    std::unique_lock lock(mutex_);
    if (!changed_.wait_for(lock, kPatienceAtTheEnd, [&] { return waiting_.empty(); }))
      give_up(last_error_.empty() ? "it was too slow" : last_error_);
    is_closed_ = true;
    changed_.notify_all();
  }

 private:
  // The error, if any, and whether it may pass.
  std::pair<std::string, bool> try_to_post(const std::string& json) const {
    try {
      const unsigned status = webhook_.post(json, kPostLimit);
      if (status / 100 == 2) return {};
      return {fmt::format("it answered with the status {}", status),
              status >= 500 || status == 429 || status == 408};
    } catch (const std::exception& error) {
      return {error.what(), true};
    }
  }

  void give_up(const std::string& why) const {
    complain_(
        fmt::format("an event was not posted to {}: {}; check --notify", webhook_.host(), why));
  }

  const Webhook webhook_;
  const Complain complain_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::string> waiting_;
  std::string last_error_;
  bool is_closed_ = false;
};

Options event_options(const std::string& group) {
  return {
      Option::text("events", "FILE", "Append each event, such as a failed check, as a line of JSON")
          .in(group),
      Option::text("notify", "URL",
                   "Post each event there as JSON, which suits Slack and Mattermost")
          .in(group)};
}

std::vector<std::string> without_notify_url(std::vector<std::string> words) {
  for (size_t place = 1; place < words.size(); ++place) {
    if (words[place - 1] == "--notify") words[place] = "URL";
    if (words[place].starts_with("--notify=")) words[place] = "--notify=URL";
  }
  return words;
}

Announcer::Announcer(const Settings& settings, Complain complain) : complain_(std::move(complain)) {
  if (settings.is_on("notify"))
    outbox_ = std::make_shared<Outbox>(settings.text("notify"), complain_);
  if (settings.is_on("events")) {
    const std::string path = settings.text("events");
    const int file =
        path == "-"
            ? ::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
            : ::open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_NONBLOCK | O_CLOEXEC, 0666);
    if (file < 0) throw bad_input(os_error("write", path).what());
    file_ = Descriptor(file);
  }
  if (outbox_) std::thread([outbox = outbox_] { outbox->post_until_closed(); }).detach();
}

Announcer::~Announcer() {
  if (outbox_) outbox_->close();
}

void Announcer::announce(const pb::Event& event) {
  if (outbox_) outbox_->add(chat_json(event));
  const std::string line = message_json(event) + "\n";
  if (file_ && ::write(file_.get(), line.data(), line.size()) != std::ssize(line))
    complain_(os_error("write", "an event to --events").what());
}

}  // namespace lockstep
