#pragma once

#include <cstdio>
#include <map>
#include <memory>
#include <optional>

#include "agent/core/run_context.h"
#include "common/file_call.h"
#include "proto/replay.pb.h"

namespace lockstep {

// A script that the controller has sent. Its calls lie in a temporary file, so that memory stays
// flat however long it is.
class KeptScript {
 public:
  static KeptScript& of(RunContext& context, uint64_t id);

  KeptScript();
  void add(const pb::ScriptPart& part);
  // Beneath a copy's directory. `name` keeps its memory from call to call.
  const std::string& name_of(uint64_t path, std::string& name) const;

  // Gives one strand's calls in order. Threads may each have one at once.
  class Reader {
   public:
    Reader(const KeptScript& script, uint32_t strand);

    std::optional<FileCall> next() {
      if (rest_.empty() && !read_block()) return std::nullopt;
      return take_call(rest_);
    }

   private:
    bool read_block();

    const KeptScript& script_;
    uint32_t strand_;
    size_t blocks_read_ = 0;
    std::string block_;
    std::string_view rest_;
  };

 private:
  struct Place {
    off_t offset = 0;
    size_t length = 0;
  };
  struct Path {
    uint32_t parent = 0;
    uint32_t word = 0;
  };

  std::unique_ptr<FILE, int (*)(FILE*)> spool_;
  off_t spooled_ = 0;
  std::map<uint32_t, std::vector<Place>> blocks_;
  std::vector<Path> paths_{1};
};

}  // namespace lockstep
