#include "controller/families/replay/replay_figures.h"

#include <fmt/format.h>

#include "controller/analysis/figure_facts.h"
#include "controller/analysis/findings.h"
#include "controller/analysis/limits.h"
#include "controller/analysis/measure.h"
#include "controller/storage/neighbours.h"

namespace lockstep {
namespace {

constexpr double kShareWorthNaming = 0.02;
constexpr double kLatenessWorthANoteNs = 10e6;

pb::ReplayDetail detail_of_all(const GroupRecord& record) {
  pb::ReplayDetail all;
  for (const HostRecord& host : record.hosts) {
    // An observer has none.
    if (!host.record.has_detail()) continue;
    const auto own = unpack<pb::ReplayDetail>(host.record.detail());
    all.set_thinking_ns(all.thinking_ns() + own.thinking_ns());
    all.set_latest_ns(std::max(all.latest_ns(), own.latest_ns()));
    all.set_is_cut_short(all.is_cut_short() || own.is_cut_short());
  }
  return all;
}

// The jobs are done when the slowest copy is, and the latencies are those of whole copies.
pb::Measurement time_of_copies(pb::Measurement figure, bool is_cut_short) {
  figure.set_test("replay.time");
  figure.set_unit(unit_symbol(Unit::kNanoseconds));
  figure.mutable_params()->erase("case");
  figure.clear_rates();
  figure.clear_headline();
  figure.clear_value_error();
  figure.clear_ops_per_s();
  figure.clear_timeline();
  figure.clear_series();
  figure.clear_limit();
  figure.clear_latency_histogram();
  Histogram times;
  for (pb::HostFigure& host : *figure.mutable_hosts()) {
    host.clear_timeline();
    host.clear_latency_ns();
    host.clear_value();
    for (const pb::WorkerFigure& worker : host.workers()) {
      times.add(from_seconds(worker.seconds()).count());
      host.set_value(std::max(host.value(), 1e9 * worker.seconds()));
    }
  }
  if (!figure.has_value() || is_cut_short || times.count() == 0) {
    figure.clear_value();
    figure.clear_latency_ns();
    return figure;
  }
  *figure.mutable_latency_ns() = summarise_latency(times);
  figure.set_value(figure.latency_ns().max());
  return figure;
}

// fio's report is made from each worker's own latencies.
void describe_lone_workers(pb::Measurement& figure, const GroupRecord& record,
                           const std::string& name) {
  for (size_t place = 0; place < record.hosts.size(); ++place) {
    pb::HostFigure& host = *figure.mutable_hosts(static_cast<int>(place));
    for (const pb::Lane& lane : record.hosts[place].record.lanes()) {
      if (lane.name() != name || host.workers_size() != 1) continue;
      *host.mutable_workers(0)->mutable_latency_ns() = host.latency_ns();
      copy_buckets(lane.latency(), *host.mutable_workers(0)->mutable_latency_histogram());
    }
  }
}

void say_where_time_went(pb::Measurement& time, const Figures& kinds, double thinking_ns) {
  std::multimap<double, std::string, std::greater<>> spent = {{thinking_ns, "thinking"}};
  for (const pb::Measurement& kind : kinds)
    spent.emplace(kind.ops() * kind.latency_ns().mean(), param_text(kind, "case"));
  double all_ns = 0;
  for (const auto& [ns, what] : spent) all_ns += ns;
  std::vector<std::string> parts;
  for (const auto& [ns, what] : spent) {
    (*time.mutable_evidence())[what + "_s"] = ns / 1e9;
    if (ns >= kShareWorthNaming * all_ns)
      parts.push_back(fmt::format("{} on {}", format_share(ns / all_ns),
                                  what == "thinking" ? "the program's own work" : what));
  }
  time.add_notes("the job's threads spent " + join(parts, ", "));
}

void compare_with_recording(pb::Measurement& time, const Script& script,
                            const pb::ReplayDetail& detail) {
  const Behaviour& recorded = script.behaviour;
  if (recorded.time_ns > 0) (*time.mutable_evidence())["recorded_ns"] = recorded.time_ns;
  if (recorded.time_ns > 0 && time.has_value()) {
    time.add_notes(fmt::format(
        "{} took {}, which is {:.2f} times the recorded {}",
        workers_of(time) > 1 ? fmt::format("the slowest of {:.0f} copies", workers_of(time))
                             : "the job",
        format_ns(time.value()), time.value() / recorded.time_ns, format_ns(recorded.time_ns)));
  }
  const auto late_ns = static_cast<double>(detail.latest_ns());
  if (script.outline.keeps_timetable()) (*time.mutable_evidence())["late_ns"] = late_ns;
  if (late_ns > kLatenessWorthANoteNs)
    time.add_notes("calls fell up to " + format_ns(late_ns) + " behind their recorded moments");
  if (detail.is_cut_short())
    time.add_notes("the job was stopped before its end, so it has no time");
  for (const std::string& sentence : describe_unseen(recorded)) time.add_notes(sentence);
  if (script.misfits > 0) {
    time.add_notes(fmt::format(
        "{} did not fit the files as the trace shows them, and moved no data; a link, or a program "
        "that was not traced, may have changed those",
        counted(script.misfits, "call")));
  }
  if (!recorded.calls.contains("flush") && !recorded.is_synchronous && recorded.writes.bytes > 0)
    time.add_notes(
        "the program never flushes, so its writes may still be in memory when it ends, here as "
        "when it runs");
}

// The source rests on the least that must reach the storage, and others' traffic on the most.
void weigh_other_traffic(pb::Measurement& total, pb::Measurement unweighed, Judge& judge,
                         double calls_that_store) {
  withdraw_findings(total, "contended");
  total.mutable_evidence()->erase("other_traffic_share");
  judge.work.read_bytes = judge.work.written_bytes = 0;
  for (const HostRecord& host : judge.record.hosts) {
    judge.work.read_bytes += static_cast<double>(host.record.read_bytes());
    judge.work.written_bytes += static_cast<double>(host.record.written_bytes());
  }
  judge.work.flushes = judge.work.changes = calls_that_store;
  find_contended(unweighed, judge.work, judge.record.neighbours);
  if (!total.has_source() || total.source() == "memory") return;
  for (const pb::Finding& finding : unweighed.findings()) {
    if (finding.code() == "contended") *total.add_findings() = finding;
  }
}

// A job cannot be given more depth or larger blocks, as the usual remedies would have it.
void reword_limit(pb::Measurement& total, const pb::Measurement& time) {
  const std::string code = total.limit().code();
  if (code != "concurrency" && code != "unknown" && code != "client-cpu") return;
  const double thinking_s = counter_of(time, "thinking_s").value_or(0);
  if (thinking_s > total.ops() * total.latency_ns().mean() / 1e9) {
    rename_limit(total, "offered", "the program spends most of its time on its own work",
                 "Faster storage would gain it little.");
  } else if (code != "client-cpu") {
    rename_limit(total, "concurrency", "each of the job's threads waits for one call at a time",
                 "Only storage that answers sooner would speed one copy up; --within 2x finds how "
                 "many can run at once.");
  }
}

}  // namespace

Figures replay_figures(const Script& script, Judge& judge) {
  judge.group.test = "replay.operations";
  std::set<std::string> lanes;
  for (const HostRecord& host : judge.record.hosts) {
    for (const pb::Lane& lane : host.record.lanes()) lanes.insert(lane.name());
  }
  Figures figures;
  for (const std::string& lane : lanes) {
    pb::Measurement& kind = figures.emplace_back(judge.figure(lane, lane));
    kind.clear_limit();
    kind.clear_findings();
    if (lane == "read" || lane == "write" || lane == "flush")
      describe_lone_workers(kind, judge.record, lane);
  }
  pb::Measurement total = judge.figure(std::nullopt, "total");
  const pb::Measurement unweighed = total;
  judge.weigh_source(total);
  weigh_other_traffic(
      total, unweighed, judge,
      total.ops() - totals_of(judge.record, "read").ops - totals_of(judge.record, "stat").ops);
  const pb::ReplayDetail detail = detail_of_all(judge.record);
  pb::Measurement time = time_of_copies(total, detail.is_cut_short());
  compare_with_recording(time, script, detail);
  say_where_time_went(time, figures, static_cast<double>(detail.thinking_ns()));
  reword_limit(total, time);
  total.clear_findings();
  figures.push_back(std::move(total));
  figures.insert(figures.begin(), std::move(time));
  return figures;
}

}  // namespace lockstep
