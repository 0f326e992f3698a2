#include "controller/analysis/finding_meanings.h"

namespace lockstep {

const std::map<std::string, std::string>& finding_meanings() {
  static const std::map<std::string, std::string> kMeanings = {
      {"cached", "a cache on the host served some of the work"},
      {"company-left",
       "a test beside it ended early, so the figure is partly of running without it"},
      {"contended", "other work used the same storage or link during the run"},
      {"cpu-bound", "workers had no CPU to spare, so the figure may be the client's limit"},
      {"few-threads", "the library ran fewer threads than were asked for"},
      {"files-vanished", "many of the files went away during the run"},
      {"late-start", "the workers' starts were spread over much of the run"},
      {"latency-changed", "the round trip moved to another level"},
      {"loss", "packets were lost on the path"},
      {"mount-differs", "the hosts' mounts differ"},
      {"mtu", "a path drops packets that the sender's interface allows"},
      {"noisy", "the figure varied, or other work took turns with it"},
      {"outage", "the NFS server was away for a time, which the figure includes"},
      {"oversubscribed", "pairs are slower together than alone"},
      {"path-failed", "a pair of hosts carried nothing for a time"},
      {"rate-missed", "less was achieved than was offered"},
      {"retransmits", "many packets had to be sent again"},
      {"server-cached", "the server's cache did some of the work"},
      {"short-run", "the figure covers too little time"},
      {"slow-host", "a host or one of its devices is slower than its peers"},
      {"slow-link", "a link is slower than its peers"},
      {"socket-drops", "datagrams were dropped at the receiver's socket"},
      {"stalled", "I/O made no headway for a time"},
      {"straggler", "a host's workers were much slower than those of its peers"},
      {"unflushed", "some of what was written had not reached the storage when the clock stopped"},
      {"unsteady", "the rate changed its level during the run"},
      {"wrong-interface", "the traffic went by another interface than was asked for"},
  };
  return kMeanings;
}

}  // namespace lockstep
