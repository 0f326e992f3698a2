#include "controller/trace/behaviour.h"

#include <fmt/format.h>
#include <bit>
#include <cmath>

#include "common/limits.h"
#include "common/text.h"

namespace lockstep {
namespace {

// With more files than this for each thread, a program is imitated with whole files.
constexpr size_t kFewFiles = 16;
constexpr double kMostlySequential = 0.7;
constexpr double kNegligibleShare = 0.01;

std::string whole_count(double count) {
  return fmt::format("{:.0f}", std::max(1.0, std::round(count)));
}

std::string describe_transfers(const char* verb, const Behaviour::Transfers& transfers) {
  if (transfers.calls == 0) return "";
  const uint64_t small = transfers.size_at(0.5);
  const uint64_t large = transfers.size_at(0.9);
  return fmt::format(
      "  {} {} in {}, on {}; {} is sequential. {} are {} or less{}.\n", verb,
      format_bytes(transfers.bytes), counted(static_cast<size_t>(transfers.calls), "call"),
      counted(transfers.extents.size(), "file"),
      format_share(transfers.sequential_bytes / transfers.bytes),
      large > small ? "Half" : "Nine in ten", format_bytes(static_cast<double>(small)),
      large > small ? ", and nine in ten " + format_bytes(static_cast<double>(large)) : "");
}

void imitate(const Behaviour& behaviour, bool writes, pb::TestSpec& test) {
  const Behaviour::Transfers& transfers = writes ? behaviour.writes : behaviour.reads;
  const uint64_t threads = std::clamp<uint64_t>(behaviour.most_busy_threads, 1, kMaxThreads);
  const auto each = [&](double all) { return all / static_cast<double>(threads); };
  double extent = 0;
  for (const auto& [path, end] : transfers.extents) extent += static_cast<double>(end);
  const double flushes = behaviour.calls.contains("flush") ? behaviour.calls.at("flush") : 0;
  const auto files = static_cast<double>(transfers.extents.size());
  auto& options = *test.mutable_options();
  options["threads"] = std::to_string(threads);
  options["tests"] = writes ? "write" : "read";
  test.set_name(writes ? "writes" : "reads");
  if (writes && flushes == 0 && !behaviour.is_synchronous) options["no-flush"] = "true";
  if (transfers.extents.size() > kFewFiles * threads) {
    test.set_family("files");
    options["files"] = whole_count(each(files));
    options["size"] = whole_count(transfers.bytes / files);
    if (writes && (flushes > files / 2 || behaviour.is_synchronous)) options["fsync"] = "true";
    return;
  }
  test.set_family("disk");
  const double step = behaviour.is_direct ? 4.0 * kKiB : 1;
  const double block =
      std::min<double>(std::ceil(transfers.bytes / transfers.calls / step) * step, kMaxBlockBytes);
  if (transfers.sequential_bytes < kMostlySequential * transfers.bytes)
    options["tests"] = "rand" + options["tests"];
  options["block"] = whole_count(block);
  options["size"] = whole_count(std::ceil(each(extent) / block) * block);
  options["ops"] = whole_count(each(transfers.calls));
  if (behaviour.is_direct) options["direct"] = "true";
  if (writes && behaviour.is_synchronous) options["dsync"] = "true";
  if (writes && flushes > 1) options["fsync-every"] = whole_count(transfers.calls / flushes);
  // It reads again what it has read or written, which a cache then holds.
  if (!writes && !behaviour.is_direct && transfers.bytes > 2 * extent) options["cache"] = "warm";
}

}  // namespace

uint64_t Behaviour::Transfers::size_at(double share_of_calls) const {
  double passed = 0;
  for (const auto& [size, count] : sizes) {
    passed += count;
    if (passed >= share_of_calls * calls) return size;
  }
  return 0;
}

double Behaviour::file_calls() const {
  double all = 0;
  for (const auto& [lane, count] : calls) all += count;
  return all;
}

void BehaviourTally::take(uint64_t thread, const FileCall& call) {
  if (call.kind == CallKind::kFile) return;
  const auto [last_end_ns, is_new] = last_end_ns_.try_emplace(thread, 0);
  behaviour_.threads += is_new ? 1 : 0;
  behaviour_.thinking_ns +=
      static_cast<double>(call.at_ns - std::min(call.at_ns, last_end_ns->second));
  last_end_ns->second = call.at_ns + call.took_ns;
  behaviour_.time_ns = std::max(behaviour_.time_ns, static_cast<double>(last_end_ns->second));
  if (call.touches_files()) behaviour_.file_ns += static_cast<double>(call.took_ns);
  ++counts_.at(static_cast<size_t>(call.kind));
  const bool copies = call.kind == CallKind::kCopy;
  if (call.kind == CallKind::kRead || copies)
    add(behaviour_.reads, call.subject, call.offset, call.length);
  if (call.kind == CallKind::kWrite || copies)
    add(behaviour_.writes, copies ? call.object : call.subject, copies ? call.value : call.offset,
        call.length);
  if ((call.kind == CallKind::kRead || call.kind == CallKind::kWrite || copies) &&
      busy_.insert(thread).second)
    behaviour_.most_busy_threads = std::max(behaviour_.most_busy_threads, busy_.size());
  if (call.kind == CallKind::kOpen) {
    open_[call.subject] = {.path = call.object, .appends = call.has(open_flag::kAppend)};
    behaviour_.is_direct |= call.has(open_flag::kDirect);
    behaviour_.is_synchronous |= call.has(open_flag::kSync | open_flag::kDataSync);
  }
  if (call.kind == CallKind::kClose) open_.erase(call.subject);
  if (call.kind != CallKind::kExit) return;
  last_end_ns_.erase(thread);
  busy_.erase(thread);
}

void BehaviourTally::add(Behaviour::Transfers& transfers, uint64_t handle, uint64_t offset,
                         uint64_t length) {
  if (length == 0) return;
  Position& position = open_[handle];
  uint64_t& extent = transfers.extents[position.path];
  if (position.appends && &transfers == &behaviour_.writes) offset = position.offset = extent;
  ++transfers.calls;
  ++transfers.sizes[std::bit_ceil(length)];
  transfers.bytes += static_cast<double>(length);
  if (offset == position.offset) transfers.sequential_bytes += static_cast<double>(length);
  extent = std::max(extent, position.offset = offset + length);
}

void BehaviourTally::end(const Unseen& unseen) {
  behaviour_.unseen = unseen;
  for (size_t kind = 0; kind < counts_.size(); ++kind) {
    if (counts_.at(kind) > 0 && !kCallRows.at(kind).lane.empty())
      behaviour_.calls[kCallRows.at(kind).lane] += counts_.at(kind);
  }
}

std::string describe_behaviour(const Behaviour& behaviour) {
  std::multimap<double, std::string_view, std::greater<>> by_count;
  for (const auto& [lane, count] : behaviour.calls) by_count.emplace(count, lane);
  std::vector<std::string> calls;
  for (const auto& [count, lane] : by_count) calls.push_back(fmt::format("{:.0f} {}", count, lane));
  std::string text = fmt::format(
      "  Without the tracer it takes about {}, in {}; {} of that time goes on these files.\n",
      format_ns(behaviour.time_ns), counted(behaviour.threads, "thread"),
      format_share(behaviour.file_ns / std::max(behaviour.file_ns + behaviour.thinking_ns, 1.0)));
  text += describe_transfers("It reads", behaviour.reads) +
          describe_transfers("It writes", behaviour.writes);
  const auto all_reads = behaviour.calls.find("read");
  if (all_reads != behaviour.calls.end() && all_reads->second > behaviour.reads.calls)
    text += fmt::format("  {:.0f} more reads meet the end of a file, and return nothing.\n",
                        all_reads->second - behaviour.reads.calls);
  if (behaviour.writes.calls > 0 && !behaviour.calls.contains("flush"))
    text += behaviour.is_synchronous ? "  It opens files for synchronous writes.\n"
                                     : "  It never flushes.\n";
  text += "  Its calls: " + join(calls, ", ") + ".\n";
  for (const std::string& sentence : describe_unseen(behaviour)) text += "  " + sentence + "\n";
  return text;
}

std::vector<std::string> describe_unseen(const Behaviour& behaviour) {
  std::vector<std::string> sentences;
  if (const auto mapped = static_cast<double>(behaviour.unseen.mapped_bytes); mapped > 0) {
    sentences.push_back(fmt::format(
        "The program maps {} of its files into memory (mmap). What it does with them is not in the "
        "trace, and may be {} of its bytes.",
        format_bytes(mapped),
        format_share(mapped / (mapped + behaviour.reads.bytes + behaviour.writes.bytes))));
  }
  if (behaviour.unseen.queues > 0)
    sentences.emplace_back(
        "The program uses io_uring or libaio. What it does through them is not in the trace, and "
        "may be all of its bytes.");
  return sentences;
}

pb::PlanSpec imitation_of(const Behaviour& behaviour) {
  pb::PlanSpec plan;
  const double least_bytes = kNegligibleShare * (behaviour.writes.bytes + behaviour.reads.bytes);
  if (behaviour.writes.bytes > least_bytes) imitate(behaviour, true, *plan.add_tests());
  if (behaviour.reads.bytes > least_bytes) imitate(behaviour, false, *plan.add_tests());
  return plan;
}

}  // namespace lockstep
