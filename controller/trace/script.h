#pragma once

#include <cstdio>
#include <functional>
#include <memory>

#include "controller/trace/behaviour.h"
#include "controller/trace/file_model.h"
#include "proto/replay.pb.h"

namespace lockstep {

enum class Pace : uint8_t { kThink, kRecorded, kFlatOut };

// A trace, made ready for the agents. Its calls wait in a temporary file.
struct Script {
  uint64_t id = 0;
  pb::ScriptOutline outline;
  Footprint footprint;
  Behaviour behaviour;
  uint64_t misfits = 0;

  // In order. Together they hold all of it.
  void for_each_part(const std::function<void(const pb::ScriptPart&)>& take) const;
  // As a copy has it, beneath the copy's directory.
  std::string name_of(uint32_t path) const;

  PathTable paths;
  std::unique_ptr<FILE, int (*)(FILE*)> spool{nullptr, std::fclose};
  // The strand and the length of each block in the spool.
  std::vector<std::pair<uint32_t, uint32_t>> blocks;
};

struct ScriptRules {
  Pace pace = Pace::kThink;
  // As for read_trace.
  std::string under;
  // Every file is opened for direct I/O.
  bool direct = false;
};

// Throws bad_input, as read_trace does.
std::shared_ptr<const Script> compile_trace(std::istream& input, const std::string& name,
                                            const ScriptRules& rules);

}  // namespace lockstep
