#include "controller/trace/script.h"

#include <fmt/format.h>
#include <unistd.h>

#include "common/descriptor.h"
#include "common/error.h"
#include "common/limits.h"
#include "common/random.h"
#include "common/scratch_names.h"
#include "controller/trace/read_trace.h"

namespace lockstep {
namespace {

constexpr size_t kBlockBytes = 16 * kKiB;
constexpr size_t kPartBytes = 2 * kMiB;
constexpr uint32_t kPathsInAPart = 200'000;
// A strand's next thread follows its last, so the one that has been idle longest is used again.
constexpr size_t kSpareStrands = 8;
// A longer transfer is made in several calls.
constexpr uint64_t kLargestBuffer = 8 * kMiB;
// A read that asked for much more than it got asks for this at most.
constexpr uint64_t kUsualRead = 256 * kKiB;
constexpr uint64_t kLongestTraceNs = 30ULL * 86'400 * 1'000'000'000;

class Compiler final : public TraceSink {
 public:
  Compiler(Script& script, ScriptRules rules)
      : script_(script), rules_(std::move(rules)), model_(script.paths, order_) {
    add_strand();
  }

  void begin(bool has_durations) override {
    if (!has_durations && rules_.pace == Pace::kThink) rules_.pace = Pace::kRecorded;
    script_.outline.set_keeps_timetable(rules_.pace == Pace::kRecorded);
  }

  void take(uint64_t number, const FileCall& recorded) override {
    if (recorded.at_ns > kLongestTraceNs || recorded.took_ns > kLongestTraceNs)
      throw bad_input("the time is past 30 days, the limit; record a shorter job");
    if (recorded.kind == CallKind::kFile) {
      order_.begin({});
      model_.apply(recorded);
      return;
    }
    Thread& thread = thread_numbered(number);
    Strand& strand = strands_[thread.strand];
    order_.begin({thread.strand, strand.calls + 1});
    FileCall call = recorded;
    if (call.kind == CallKind::kOpen && rules_.direct && !call.has(open_flag::kDirectory))
      call.value |= open_flag::kDirect;
    if (call.kind == CallKind::kAwait) order_.follow(stamp_of(call.subject, call.value));
    if (call.touches_files()) call = model_.apply(call);
    add_delay(thread, strand, recorded);
    for (const CallStamp need : order_.needs()) {
      uint32_t& known = strand.awaited[need.strand];
      if (known < need.calls)
        append(thread.strand,
               {.kind = CallKind::kAwait, .subject = need.strand, .value = known = need.calls});
    }
    if (call.kind == CallKind::kAwait) return;
    if (++strand.calls == UINT32_MAX - 1)
      throw bad_input("a thread makes over 4 billion calls, the limit; record a shorter job");
    ++thread.calls;
    append(thread.strand, call);
    if (call.kind != CallKind::kExit) return;
    thread.has_ended = true;
    idle_strands_.push_back(thread.strand);
  }

  void end(const Unseen& /*unseen*/) override {
    model_.build([&](const FileCall& call) { append(0, call); });
    for (uint32_t strand = 0; strand < strands_.size(); ++strand) write_block(strand);
    script_.outline.set_handles(model_.handles());
    script_.footprint = model_.footprint();
    script_.misfits = model_.misfits();
  }

 private:
  struct Strand {
    std::string block;
    uint32_t calls = 0;
    uint64_t last_start_ns = 0;
    uint64_t delay_ns = 0;
    std::map<uint32_t, uint32_t> awaited;
  };
  struct Thread {
    uint32_t strand = 0;
    // The strand's calls before this thread's, and its own.
    uint32_t earlier_calls = 0;
    uint32_t calls = 0;
    bool has_ended = false;
    uint64_t last_end_ns = 0;
  };

  uint32_t add_strand() {
    if (strands_.size() > kMaxThreads)
      throw bad_input(fmt::format("over {} threads run at once, the limit; record a smaller job",
                                  kMaxThreads - kSpareStrands));
    strands_.emplace_back();
    script_.outline.add_strands();
    return static_cast<uint32_t>(strands_.size() - 1);
  }

  Thread& thread_numbered(uint64_t number) {
    const auto [place, is_new] = threads_.try_emplace(number);
    Thread& thread = place->second;
    if (thread.has_ended) throw bad_input("the thread has ended already; make the trace again");
    if (!is_new) return thread;
    if (idle_strands_.size() <= kSpareStrands) idle_strands_.push_front(add_strand());
    thread.strand = idle_strands_.front();
    idle_strands_.pop_front();
    thread.earlier_calls = strands_[thread.strand].calls;
    return thread;
  }

  // Only what has happened can be awaited, so no replay can deadlock.
  CallStamp stamp_of(uint64_t number, uint64_t calls) const {
    const auto found = threads_.find(number);
    if (found == threads_.end() || calls > found->second.calls)
      throw bad_input("it waits for a call that has not been made; make the trace again");
    return {found->second.strand, found->second.earlier_calls + static_cast<uint32_t>(calls)};
  }

  void add_delay(Thread& thread, Strand& strand, const FileCall& call) const {
    const uint64_t since_ns =
        rules_.pace == Pace::kThink ? thread.last_end_ns : strand.last_start_ns;
    if (rules_.pace != Pace::kFlatOut && call.at_ns > since_ns)
      strand.delay_ns += call.at_ns - since_ns;
    thread.last_end_ns = std::max(thread.last_end_ns, call.at_ns + call.took_ns);
    strand.last_start_ns = std::max(strand.last_start_ns, call.at_ns);
  }

  void append(uint32_t number, FileCall call) {
    Strand& strand = strands_[number];
    pb::ScriptOutline::Strand& outline = *script_.outline.mutable_strands(static_cast<int>(number));
    outline.set_kinds(outline.kinds() | (1U << static_cast<unsigned>(call.kind)));
    uint64_t buffer =
        call.kind == CallKind::kWrite || call.kind == CallKind::kCopy ? call.length : 0;
    if (call.kind == CallKind::kRead)
      buffer = call.value = std::max(call.length, std::min(call.value, kUsualRead));
    outline.set_buffer_bytes(std::max(outline.buffer_bytes(), std::min(buffer, kLargestBuffer)));
    call.at_ns = std::exchange(strand.delay_ns, 0);
    append_call(call, strand.block);
    if (strand.block.size() >= kBlockBytes) write_block(number);
  }

  void write_block(uint32_t number) {
    std::string& block = strands_[number].block;
    if (block.empty()) return;
    write_all(::fileno(script_.spool.get()), block, "a temporary file");
    script_.blocks.emplace_back(number, block.size());
    block.clear();
  }

  Script& script_;
  ScriptRules rules_;
  CallOrder order_;
  FileModel model_;
  std::deque<Strand> strands_;
  std::deque<uint32_t> idle_strands_;
  std::unordered_map<uint64_t, Thread> threads_;
};

}  // namespace

void Script::for_each_part(const std::function<void(const pb::ScriptPart&)>& take) const {
  off_t offset = 0;
  uint32_t path = 1;
  for (auto block = blocks.begin(); block != blocks.end() || path < paths.size();) {
    pb::ScriptPart part;
    part.set_script(id);
    for (; path < paths.size() && std::cmp_less(part.words_size(), kPathsInAPart); ++path) {
      part.add_parents(paths.parent(path));
      part.add_words(paths.word(path));
    }
    for (const off_t start = offset;
         block != blocks.end() && std::cmp_less(offset - start, kPartBytes); ++block) {
      pb::ScriptPart::Block& added = *part.add_blocks();
      added.set_strand(block->first);
      added.mutable_calls()->resize(block->second);
      offset += checked(
          ::pread(::fileno(spool.get()), added.mutable_calls()->data(), block->second, offset),
          "read", "a temporary file");
    }
    take(part);
  }
}

std::string Script::name_of(uint32_t path) const {
  std::string name;
  for (; path != 0; path = paths.parent(path))
    name.insert(0, fmt::format("/{}data.{}", kOwnPrefix, paths.word(path)));
  return name.substr(1);
}

std::shared_ptr<const Script> compile_trace(std::istream& input, const std::string& name,
                                            const ScriptRules& rules) {
  const auto script = std::make_shared<Script>();
  script->id = random_word();
  script->spool.reset(std::tmpfile());
  if (!script->spool) throw os_error("create", "a temporary file");
  Compiler compiler(*script, rules);
  BehaviourTally tally(script->behaviour);
  BothSinks both(compiler, tally);
  read_trace(input, name, rules.under, script->paths, both);
  if (script->behaviour.file_calls() == 0)
    throw bad_input(name +
                    " has no operation on a file; record it again, with --under naming the "
                    "directory that the program uses");
  return script;
}

}  // namespace lockstep
