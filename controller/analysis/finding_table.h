#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace lockstep {

// Every word that a finding can say. A {name} stands for one of its facts.
struct CauseWords {
  std::string_view cause;
  std::string_view code;
  std::string_view what;
  std::string_view remedy;
};

inline constexpr auto kCauses = std::to_array<CauseWords>({
    {"in-memory", "cached", "the target is a file system in memory",
     "give a directory on the storage to test"},
    {"read-short", "cached",
     "the storage supplied only {moved_bytes} of the {counted_bytes} counted ({moved_share}), so "
     "the figure is partly the speed of memory"},
    {"machine-read-short", "cached",
     "all of the machine's disks and ports together moved only {moved_bytes} of the "
     "{counted_bytes} counted ({moved_share}), so the figure is partly the speed of memory"},
    {"pages-short", "cached",
     "the storage supplied pages for only {fetched_share} of the reads, since reads that share a "
     "page need only one fetch, so the figure is partly the speed of memory"},
    {"lookups-cached", "cached",
     "the client's cache answered, so the figure is partly the speed of memory"},
    {"reads-unproven", "cached", "the figure may be the speed of memory"},
    {"small-arrays", "cached",
     "the arrays are under four times the last cache, so the figure is partly the speed of that "
     "cache",
     "raise --size to measure memory"},
    {"small-gpu-arrays", "cached",
     "the arrays are under four times the cache that such a device can have, so the figure may be "
     "partly the speed of that cache",
     "raise --size to measure its memory"},
    {"written-in-memory", "unflushed", "the target is a file system in memory",
     "give a directory on the storage to test"},
    {"write-short", "unflushed",
     "the storage took only {moved_bytes} of the {counted_bytes} counted ({moved_share}), so the "
     "figure is partly the speed of memory"},
    {"machine-write-short", "unflushed",
     "all of the machine's disks and ports together moved only {moved_bytes} of the "
     "{counted_bytes} counted ({moved_share}), so the figure is partly the speed of memory"},
    {"changes-unflushed", "unflushed",
     "the storage took none of the changes, so the figure is the speed of memory"},
    {"writes-unproven", "unflushed", "the figure may be the speed of memory"},
    {"uncommitted", "unflushed", "the server was not made to commit what it took"},
    {"sample-hit", "server-cached",
     "the server's or file system's cache served {least_share} to {most_share} of the reads, so "
     "the figure is not that of the disks"},
    {"sample-held", "server-cached",
     "the server's or file system's cache held {least_share} to {most_share} of the files when the "
     "test began, so the figure may not be that of the disks"},
    {"disks-read-little", "server-cached",
     "the server's disks read only {moved_bytes} of the {needed_bytes} that it needed, so the "
     "figure is partly the speed of its cache"},
    {"disks-took-little", "server-cached",
     "the server acknowledged {counted_bytes}, but its disks took only {moved_bytes}, so the "
     "figure is partly the speed of its memory",
     "look for an async export, or write more than it holds"},
    {"other-traffic", "contended",
     "other traffic was {others_share} of what the {place} moved ({others_bytes} beside our "
     "{own_bytes}), so the figure may be low",
     "stop it, or measure at a quiet time"},
    {"other-traffic-paced", "contended",
     "other traffic was {others_share} of what the {place} moved ({others_bytes} beside our "
     "{own_bytes}), so the latency may be high",
     "stop it, or measure at a quiet time"},
    {"slow-down", "throttled",
     "the server told us to slow down (503 or 429) in {throttled_share} of the tries, until "
     "{until_s} of the test's {window_s}, and the waits are in the figure",
     "if that ended early, run it again; otherwise see the server's limits on requests"},
    {"requests-repeated", "retried",
     "{retried_share} of the tries had to be made again ({causes}), and the waits are in the "
     "figure",
     "see the server's log, and any proxy or balancer before it"},
    {"slow-gateway", "slow-gateway",
     "a request to {endpoint} takes {own_ns}, and one to the others {usual_ns}",
     "check that gateway's load and link"},
    {"levels", "unsteady", "the rate {levels}, so the figure is a blend",
     "run for longer, and quote the level that lasts"},
    {"never-steady", "unsteady",
     "in {window_s} the rate never held for {rounds} intervals in a row, so the figure is the "
     "whole run's mean",
     "raise --duration or --interval"},
    {"never-settled", "unsteady", "the run ended before its rate had settled", "run it for longer"},
    {"still-dropping", "unsteady",
     "the rate had dropped but not yet settled at {set_bytes}, so a cache may still be helping"},
    {"short-window", "short-run", "the figure covers only {window_s}",
     "raise --size or --duration to cover 5 s or more"},
    {"few-operations", "short-run",
     "the operations were so few ({ops}) that more seems achieved than was offered",
     "raise --duration"},
    {"few-steps", "short-run", "the figure covers too few steps ({steps})", "raise --duration"},
    {"few-for-percentile", "short-run",
     "{ops} operations are too few to show a {statistic}, which takes {wanted}",
     "raise --duration"},
    {"buffered-latency", "unflushed", "this latency is only the time to reach memory",
     "add --direct or --dsync"},
    {"no-more-readers", "own-limit",
     "each of these {accelerators} accelerators needs a file of its own to read, so the storage "
     "may feed more",
     "use more files, or more hosts"},
    {"short-rounds", "short-run", "each pair ran for only {round_s}",
     "raise --duration to 2s or more"},
    {"start-skew", "late-start", "workers started up to {skew_ns} apart, in a window of {window_s}",
     "run for longer, or use no more workers than there are CPUs"},
    {"no-headway", "stalled", "I/O made no headway for {stall_s}, then went on"},
    {"flow-crowded-out", "stalled", "{subject} carried nothing {when}, and {outcome}",
     "the path was up, so other flows crowded it out"},
    {"agent-paused", "stalled", "{subject} carried nothing {when}, and {outcome}",
     "an agent was not running then, so check those hosts' load"},
    {"slow-workers", "straggler",
     "as little as {worker_rate} a worker, where its peers reached {peer_rate}",
     "check that host's link, mount and load"},
    {"busy-workers", "cpu-bound",
     "workers had no CPU to spare, so the figure may be the client's limit",
     "use larger blocks, more CPUs or more hosts"},
    {"busy-readers", "cpu-bound",
     "with more accelerators the readers had no CPU to spare, so the count may be the clients' "
     "limit",
     "use more hosts"},
    {"busy-stream", "cpu-bound",
     "a stream's sender or receiver had no CPU to spare, so the network may be faster",
     "raise --streams or --block"},
    {"offer-missed", "rate-missed", "{offered_rate} was offered and {achieved_rate} achieved",
     "latency includes the wait in the queue"},
    {"offer-lost", "rate-missed", "{offered_rate} was offered and {achieved_rate} arrived",
     "lower --rate to find what the path carries"},
    {"neighbour-ended", "company-left",
     "a test beside it ended after {beside_s} of its {window_s}, so for part of the time this one "
     "ran alone",
     "give them the same duration"},
    {"repeats-vary", "noisy", "{runs} runs ranged from {least_rate} to {most_rate}",
     "run for longer, or find what else uses the system"},
    {"cpus-shared", "noisy", "workers had a CPU for as little as {cpu_share} of the time",
     "stop other work, or use no more workers than there are CPUs"},
    {"too-many-workers", "noisy",
     "there are more workers than CPUs, so the times include waiting for one", "use fewer"},
    {"gpu-shared", "noisy", "{device} ran this test for only {busy_share} of the time",
     "end what else uses it or its host's CPUs"},
    {"tree-changed", "files-vanished",
     "at least {vanished} of the {files} files went away during the run, so the figure covers less "
     "of the tree or of the time than was asked",
     "read a tree that is not changing"},
    {"server-away", "outage", "the NFS server {events}", "the figure includes that time"},
    {"unlike-mounts", "mount-differs", "{differences}", "set the clients up alike"},
    {"rpc-resent", "retransmits", "{resent} of {calls} NFS calls had to be sent again",
     "look for packet loss, or an overloaded or restarted server"},
    {"tcp-resent", "retransmits", "{pairs}: up to {worst_percent} of TCP segments were sent again",
     "look for congestion or a faulty link"},
    {"rdma-resent", "retransmits", "RDMA went back for lost packets {retries} times",
     "look for congestion without flow control (PFC, ECN), or a faulty link"},
    {"datagrams-lost", "loss", "{pairs}: up to {worst_percent} of datagrams were lost on the path",
     "look for congestion or a faulty link"},
    {"probes-lost", "loss", "{subject} lost {lost_percent} of its probes {when}",
     "look for congestion or a faulty link"},
    {"lossy-route", "loss",
     "{subject}: {bad} of {ports} source ports lose {lost_percent} of their packets, and the "
     "others do not; port {port} is one, for {sender}",
     "look for one bad member of an ECMP group or a bond"},
    {"flood-lost", "loss",
     "{pairs}: up to {worst_percent} of the datagrams were lost, so the figure is only what got "
     "through a flood",
     "give --rate to find what the path carries without loss"},
    {"fragments-lost", "loss",
     "datagrams of {block_bytes} are split into fragments, some were lost, and the rest filled the "
     "receiver's memory for joining them, so the figure does not show what the path can carry",
     "lower --block to fit the MTU, or give a --rate that the path carries"},
    {"link-errors", "loss", "RDMA ports counted {errors} damaged packets or link errors",
     "check the cable and its transceivers"},
    {"socket-full", "socket-drops",
     "{pairs}: up to {worst_percent} of datagrams arrived but found the receiver's socket full",
     "raise --buffer"},
    {"path-dead", "path-failed", "{subject} carried nothing {when}, and {outcome}",
     "check the links and switches on that path"},
    {"paths-unreachable", "path-failed", "{subject} could not be measured ({count} pairs)",
     "check the links, routes and filters there"},
    {"flow-dead", "path-failed", "{subject} carried nothing {when}, and {outcome}",
     "small UDP probes still crossed, so look for a filter or one bad route of several"},
    {"round-trip-moved", "latency-changed",
     "the round trip of {subject} was {during_ns}, not {before_ns}, {when}",
     "look for congestion or a changed route"},
    {"unlike-mtus", "mtu",
     "packets over {limit} are dropped {where}, since {sender} and {receiver}",
     "give them one MTU"},
    {"path-mtu", "mtu",
     "packets over {limit} are dropped {where}, though {sender}, and {warning} says so",
     "raise the MTU of {place}, or lower the hosts'"},
    {"rdma-mtu", "mtu", "{error}"},
    {"sent-elsewhere", "wrong-interface", "test traffic was sent by {used}, not by {named}",
     "give that address a route of its own (ip rule add from ADDRESS)"},
    {"received-elsewhere", "wrong-interface", "test traffic was received by {used}, not by {named}",
     "set net.ipv4.conf.all.arp_ignore=1 there, or check the routes to it"},
    {"over-loopback", "wrong-interface", "test traffic was {way} by {used}, not by {named}",
     "agents on one host need no network"},
    {"probes-elsewhere", "wrong-interface", "probes were sent by {used}, not by {named}",
     "check the routes"},
    {"shared-uplink", "oversubscribed",
     "{pairs}: slow only beside other pairs ({together_rate} against {alone_rate} alone)",
     "look for an uplink that they share"},
    {"slow-pair", "slow-link",
     "{subject} gives {own_rate}, where the best quarter of pairs reach {peer_rate}, and is slow "
     "when retested alone (margin {margin_share})",
     "check the path in that direction"},
    {"slow-crossing", "slow-link",
     "{pairs} slow pairs cross {where}; they give {own_rate}, where the best quarter of pairs "
     "reach {peer_rate}, and are slow when retested alone (margin {margin_share})",
     "check the uplink and the switches there"},
    {"slow-route", "slow-link",
     "{pairs}: slow from some source ports only ({own_rate} from port {port}, twice, and "
     "{alone_rate} from another)",
     "look for one bad member of an ECMP group or a bond"},
    {"link-narrowed", "slow-link",
     "the bandwidth probe of {subject} gave {during_bytes_per_s}, not {before_bytes_per_s}, {when}",
     "check the link's speed, and what else was using it"},
    {"port-rate", "slow-link", "{port} trained at {rate}, where its peers have {usual}",
     "check the cable and the switch port"},
    {"link-rate", "slow-link",
     "a link trained at a lower rate: {port} is {rate}, where its peers have {usual}",
     "check the cable and the switch port"},
    {"pcie-rate", "slow-link",
     "a link trained at a lower rate: {port} is {rate}, where its peers have {usual}",
     "check the card's slot"},
    {"slow-traffic", "slow-host",
     "{subject} gives {own_rate}, where the best quarter of pairs reach {peer_rate}, and is slow "
     "when retested alone (margin {margin_share})",
     "{advice}"},
    {"slow-in-survey", "slow-host",
     "{first_share} of its peers' speed, and {retested_share} when retested", "{advice}"},
    {"cpu-quota", "slow-host",
     "its cgroup allows {cpus} of a CPU's time for {threads}, so the figure is that limit",
     "raise the quota"},
    {"throttled", "cpu-quota",
     "the agent's cgroup allows {cpus} of a CPU's time, and stopped it in {throttled_share} of its "
     "periods, so the figure partly measures that quota",
     "raise the quota, or a pod's limits.cpu"},
    {"slow-gpu", "slow-host",
     "{device} has {first_share} of the speed of others of its model, and {retested_share} when "
     "retested",
     "check its cooling, its power limit and what else uses it"},
    {"slow-gpu-link", "slow-host",
     "{device} has {first_share} of the speed of others of its model, and {retested_share} when "
     "retested",
     "its PCIe link ran at {link}, so check its slot"},
    {"blas-threads", "few-threads",
     "OpenBLAS ran only {used} of the {threads} asked for, so the host can do more than this",
     "install a build with more, or name one in LOCKSTEP_LAPACK"},
});

// A remedy that a finding chooses by name, or that a family has in place of a cause's own.
struct RemedyWords {
  std::string_view name;
  // Empty for any.
  std::string_view family;
  std::string_view words;
};

inline constexpr auto kRemedies = std::to_array<RemedyWords>({
    {"cold-reads", "", "cold reads measure the storage"},
    {"cold-reads", "iozone", "add -I or -U, or use a file larger than memory"},
    {"more-data", "", "try --direct, or a larger --size"},
    {"more-data", "files", "try --direct, or more --files"},
    {"more-data", "iozone", "add -I or -U, or use a file larger than memory"},
    {"one-pass", "", "drop --duration, which visits each file many times"},
    {"empty-caches", "", "add --drop-caches (as root) or --remount"},
    {"other-holders", "", "see what else holds the files in memory"},
    {"odd-files", "",
     "look for sparse, compressed or hard-linked files, and for programs that hold them"},
    {"flush", "", "drop --no-flush"},
    {"flush", "iozone", "add -e to time the flush"},
    {"mount-options", "", "see whether the file system is mounted to skip flushes"},
    {"direct-writes", "", "try --direct or --dsync, or see whether the mount skips flushes"},
    {"direct-writes", "iozone", "try -I or -+D, or see whether the mount skips flushes"},
    {"read-once", "",
     "read each byte only once (more data, or no --duration), or --cache server if the cache is "
     "what you want"},
    {"observe-dir", "",
     "give --observe-dir, so that the files are evicted there, or --cache server if the cache is "
     "what you want"},
    {"max-size", "", "raise --max-size"},
    {"free-space", "", "free some space"},
    {"users-files", "", "read more files, or give --duration to cover 5 s or more"},
    {"outgrow", "",
     "give no size, or add --budget 3m, and Lockstep outgrows that cache; or give --cache server "
     "if the cache is what you want"},
    {"outgrow", "replay",
     "give --observe, so that the files are evicted on the server, or --cache server if the "
     "program's reads would be cached too"},
    {"outgrow", "iozone", "use files far larger than the server's memory"},
    {"more-budget", "", "the notes say what would settle it"},
    {"short-window", "files", "raise --files or --duration to cover 5 s or more"},
    {"short-window", "iozone", "raise -s"},
    {"few-operations", "iozone", "raise -s"},
    {"start-skew", "iozone", "raise -s"},
    {"busy-workers", "files", "use more CPUs or more hosts"},
});

// A name that is in no row does not compile.
struct Cause {
  consteval Cause(const char* cause)  // NOLINT(google-explicit-constructor)
      : words(
            &kCauses.at(std::ranges::find(kCauses, cause, &CauseWords::cause) - kCauses.begin())) {}
  const CauseWords* words;
};

struct Remedy {
  Remedy() = default;
  consteval Remedy(const char* wanted)  // NOLINT(google-explicit-constructor)
      : name(kRemedies
                 .at(std::ranges::find(kRemedies, wanted, &RemedyWords::name) - kRemedies.begin())
                 .name) {}
  std::string_view name;
};

}  // namespace lockstep
