#pragma once

#include <functional>
#include <memory>
#include <string>

#include "common/descriptor.h"
#include "controller/model/options.h"
#include "proto/history.pb.h"

namespace lockstep {

// --events and --notify.
Options event_options(const std::string& group);
// The words of a command, without the URL of --notify, which is a secret.
std::vector<std::string> without_notify_url(std::vector<std::string> words);

// Sends events where those options say. Threads may share one.
class Announcer {
 public:
  using Complain = std::function<void(const std::string&)>;

  // Throws bad_input for a file or a URL that cannot be used. `complain` hears of each lost event,
  // on any thread.
  Announcer(const Settings& settings, Complain complain);
  Announcer(const Announcer&) = delete;
  Announcer& operator=(const Announcer&) = delete;
  // Waits a few seconds for events that are still to be posted.
  ~Announcer();

  // It never waits for a receiver.
  void announce(const pb::Event& event);

 private:
  class Outbox;

  Complain complain_;
  Descriptor file_;
  // Shared with its thread, which a slow resolver may hold for longer than this lives.
  std::shared_ptr<Outbox> outbox_;
};

}  // namespace lockstep
