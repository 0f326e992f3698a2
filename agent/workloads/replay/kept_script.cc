#include "agent/workloads/replay/kept_script.h"

#include <fmt/format.h>

#include "common/descriptor.h"
#include "common/error.h"
#include "common/scratch_names.h"

namespace lockstep {
namespace {

constexpr const char* kSpoolName = "the trace's temporary file in /tmp";

struct KeptScripts {
  std::map<uint64_t, KeptScript> by_id;
};

}  // namespace

KeptScript& KeptScript::of(RunContext& context, uint64_t id) {
  return context.state<KeptScripts>().by_id[id];
}

KeptScript::KeptScript() : spool_(std::tmpfile(), std::fclose) {
  if (!spool_) throw os_error("create", kSpoolName);
}

void KeptScript::add(const pb::ScriptPart& part) {
  for (int i = 0; i < part.parents_size(); ++i) {
    if (part.words_size() != part.parents_size() || part.parents(i) >= paths_.size())
      throw unsound_order("this script's paths");
    paths_.push_back({part.parents(i), part.words(i)});
  }
  for (const pb::ScriptPart::Block& block : part.blocks()) {
    write_all(::fileno(spool_.get()), block.calls(), kSpoolName);
    blocks_[block.strand()].push_back({spooled_, block.calls().size()});
    spooled_ += static_cast<off_t>(block.calls().size());
  }
}

const std::string& KeptScript::name_of(uint64_t path,
                                       std::string& name) const {  // NOLINT(misc-no-recursion)
  if (path == 0) return name = ".";
  const Path& own = paths_.at(path);
  name.clear();
  if (own.parent != 0) name_of(own.parent, name);
  fmt::format_to(std::back_inserter(name), "{}{}data.{}", name.empty() ? "" : "/", kOwnPrefix,
                 own.word);
  return name;
}

KeptScript::Reader::Reader(const KeptScript& script, uint32_t strand)
    : script_(script), strand_(strand) {
  read_block();
}

bool KeptScript::Reader::read_block() {
  const auto own = script_.blocks_.find(strand_);
  if (own == script_.blocks_.end() || blocks_read_ == own->second.size()) return false;
  const Place place = own->second[blocks_read_++];
  block_.resize(place.length);
  checked(::pread(::fileno(script_.spool_.get()), block_.data(), place.length, place.offset),
          "read", kSpoolName);
  rest_ = block_;
  return true;
}

}  // namespace lockstep
