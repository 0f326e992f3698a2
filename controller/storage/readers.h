#pragma once

#include "controller/storage/target_survey.h"

namespace lockstep {

// Given each worker's machine, says for each worker whose file it should read. Every file gets one
// reader, and as many as possible get one on another machine, whose cache has never seen them.
std::vector<size_t> cross_machine_writers(const std::vector<std::string>& machines);

// Something that one host wrote, and that another can read in its place.
struct Share {
  size_t host = 0;
  // Only those of one kind change places.
  uint64_t kind = 0;
};

// The same for shares, among the live hosts that see each other's files. Any other work stays with
// its own.
std::vector<size_t> choose_writers(const Session& session, const TargetSurvey& survey,
                                   const std::vector<Share>& shares, bool is_cold_read);

// Says in the figure how many of them changed machines, if any did.
void describe_readers(pb::Measurement& figure, const Session& session,
                      const std::vector<Share>& shares, const std::vector<size_t>& writers);

}  // namespace lockstep
