#include "controller/analysis/glossary.h"
#include <array>

namespace lockstep {

namespace {

constexpr auto kTerms = std::to_array<Term>({
    {"cached", "finding",
     "A cache on the host served some of the work, so the figure may be memory's.",
     "Use cold reads, --direct, or more data than the host's memory holds."},
    {"company-left", "finding",
     "A test beside it ended early, so the figure is partly of running without it.",
     "Give the tests the same duration."},
    {"contended", "finding", "Other work used the same storage or link during the run.",
     "Stop that work, or measure at a quiet time."},
    {"cpu-bound", "finding",
     "The workers had no CPU to spare, so the figure may be the client's limit.",
     "Use larger blocks, more CPUs or more hosts."},
    {"few-threads", "finding", "The maths library ran fewer threads than were asked for.",
     "Install a build of it with more, or name one in LOCKSTEP_LAPACK."},
    {"files-vanished", "finding", "Many of the files went away during the run.",
     "Read a tree that is not changing."},
    {"late-start", "finding", "The workers' starts were spread over much of the run.",
     "Run for longer, or use no more workers than there are CPUs."},
    {"latency-changed", "finding", "The round trip moved to another level during the run.",
     "Look for congestion or a changed route."},
    {"loss", "finding", "Packets were lost on the path.", "Look for congestion or a faulty link."},
    {"mount-differs", "finding", "The hosts reach the storage with different settings.",
     "Set the clients up alike."},
    {"mtu", "finding", "A path drops packets that the sender's interface allows.",
     "Give the hosts and the switches one MTU."},
    {"noisy", "finding", "The figure varied, or other work took turns with it.",
     "Run for longer, or find what else uses the system."},
    {"outage", "finding", "The NFS server was away for a time, which the figure includes.",
     "Run again if the outage was not a part of your test."},
    {"oversubscribed", "finding", "Pairs of hosts are slower together than alone.",
     "Look for an uplink that they share."},
    {"own-limit", "finding", "A search ended at a limit of its own, and not at the storage's.",
     "Use more files, or more hosts."},
    {"path-failed", "finding", "A pair of hosts carried nothing for a time.",
     "Check the links, switches and filters on that path."},
    {"rate-missed", "finding", "Less was achieved than was offered.",
     "Lower the rate, or find the highest with --latency-limit."},
    {"retransmits", "finding", "Many packets or calls had to be sent again.",
     "Look for congestion, a faulty link or an overloaded server."},
    {"server-cached", "finding",
     "The server's cache did some of the work, so the figure is not that of its disks.",
     "Give no size, so that Lockstep outgrows the cache, or raise --budget, or give --observe."},
    {"short-run", "finding", "The figure covers too little time to be trusted.",
     "Raise --duration, or the amount of work."},
    {"slow-host", "finding", "A host or one of its devices is slower than its peers.",
     "Compare its inventory and its load with theirs."},
    {"slow-link", "finding", "A link is slower than its peers.",
     "Check its cable and its switch port."},
    {"socket-drops", "finding", "Datagrams arrived, but found the receiver's socket full.",
     "Raise --buffer."},
    {"stalled", "finding", "I/O made no headway for a time, and then went on.",
     "Look in the logs of the storage and the hosts for that time."},
    {"straggler", "finding", "A host's workers were much slower than those of its peers.",
     "Check that host's link, mount and load."},
    {"unflushed", "finding",
     "Some of what was written had not reached the storage when the clock stopped.",
     "Drop --no-flush, and see whether the mount skips flushes."},
    {"unsteady", "finding", "The rate changed its level during the run, so the figure is a blend.",
     "Run for longer or with --until-steady, and quote the level that lasts."},
    {"wrong-interface", "finding", "The traffic went by another interface than was asked for.",
     "Check the hosts' routes."},
    {"device", "source",
     "The host's own disks moved the bytes. A cache inside a drive, a RAID controller or a "
     "hypervisor may still have helped.",
     "Give --beyond-cache to look for such a cache."},
    {"server-disk", "source",
     "The server's disks moved the bytes, as a sample of the files or an agent on the server "
     "showed."},
    {"server", "source",
     "The bytes crossed the network, but the server may have used its memory and not its disks.",
     "Give no size, so that Lockstep outgrows the cache, or raise --budget, or give --observe."},
    {"memory", "source",
     "The client's memory served at least a part of the work, so this is not the storage's "
     "figure.",
     "Follow the finding that comes with it."},
    {"unproven", "source", "Nothing here shows whether the work reached the storage.",
     "Give --direct, or more data than the host's memory holds."},
    {"client link", "limit", "The clients' network ports were full at the peak.",
     "Add clients, or give them faster links."},
    {"client CPU", "limit", "The clients had no CPU to spare at the peak.",
     "Add clients, or use larger blocks."},
    {"server CPU", "limit", "The observed server had no CPU to spare at the peak."},
    {"server or path", "limit",
     "The clients had room to spare at the peak, so the server or the network set it.",
     "Give --observe, and run 'lockstep net' between a client and the server."},
    {"peak", "mark", "The best figure of --saturate."},
    {"knee", "mark", "The least load that gives 95% of the peak."},
    {"within-limit", "mark", "The highest load that met --latency-limit."},
    {"beyond-cache", "mark", "The working set was too large for the cache to help."},
    {"result", "column", "The figure itself, for all workers on all hosts together."},
    {"offered", "column", "The load that --rate or --total-rate asked for."},
    {"of peak", "column", "The figure as a share of what the hardware could do at best."},
    {"95% interval", "column", "With --repeat: where the mean of many runs probably lies."},
    {"spread", "column",
     "With --repeat: the gap between the fastest and the slowest run, as a share of the median."},
    {"operations", "column", "Operations a second, for all workers together."},
    {"median", "column", "Half of the operations took less than this."},
    {"p99", "column", "One operation in a hundred took longer than this."},
    {"max", "column", "The longest operation."},
    {"time", "column", "How long the work took that the figure covers."},
    {"where", "column",
     "Whether the disks did the work, or a cache. A result has the bounds as cached_share, and a "
     "check passes only if a cache had 10% or less."},
    {"pass", "verdict", "The figures meet the check, and are proven to be the storage's."},
    {"fail", "verdict", "A figure misses the check, or was not measured."},
    {"unproven", "verdict", "The figures meet the check, but a cache may have given them.",
     "Give no size, raise --budget or give --observe. To accept the server's cache, add the "
     "check source=server."},
});

}  // namespace

std::span<const Term> glossary() { return kTerms; }

const Term* find_term(std::string_view kind, std::string_view word) {
  for (const Term& term : glossary()) {
    if (term.kind == kind && term.word == word) return &term;
  }
  return nullptr;
}

}  // namespace lockstep
