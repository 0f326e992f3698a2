#include "agent/targets/target_queries.h"

#include <google/protobuf/empty.pb.h>

#include "agent/targets/eviction.h"
#include "agent/targets/kept_files.h"
#include "agent/targets/mounted/remount.h"
#include "agent/targets/observer.h"
#include "agent/targets/target_table.h"
#include "agent/targets/volume/volume.h"
#include "agent/targets/volume/witness.h"
#include "proto/nfs.pb.h"

namespace lockstep {
namespace {

using google::protobuf::Empty;

template <typename Query>
std::string scratch_subject(const Query& scratch) {
  return scratch.target() + "/" + scratch.name();
}

pb::TargetFacts inspect_target(const pb::InspectTarget& query, RunContext& context) {
  const auto volume = open_volume(query.target(), context);
  if (query.sweep()) volume->sweep();
  pb::TargetFacts facts = volume->inspect();
  watch_path(context, query.target(), facts.mount());
  return facts;
}

template <typename Undo>
void owe_for_scratch(const pb::MakeScratch& query, RunContext& context) {
  Undo undo;
  undo.set_target(query.target());
  undo.set_name(query.name());
  context.owe(scratch_subject(undo), undo);
}

Empty make_scratch(const pb::MakeScratch& query, RunContext& context) {
  const auto volume = open_volume(query.target(), context);
  (query.keep() ? owe_for_scratch<pb::LeaveScratch> : owe_for_scratch<pb::RemoveScratch>)(query,
                                                                                          context);
  try {
    volume->make_scratch(query.name(), query.keep());
  } catch (const Error&) {
    context.discharge(scratch_subject(query));
    throw;
  }
  return {};
}

Empty remove_scratch(const pb::RemoveScratch& query, RunContext& context) {
  open_volume(query.target(), context)->remove_scratch(query.name());
  context.discharge(scratch_subject(query));
  return {};
}

Empty leave_scratch(const pb::LeaveScratch& query, RunContext& context) {
  open_volume(query.target(), context)->leave_scratch(query.name());
  return {};
}

pb::ScratchSightings find_scratch(const pb::FindScratch& query, RunContext& context) {
  using Sightings = pb::ScratchSightings;
  const auto volume = open_volume(query.target(), context);
  Sightings answer;
  for (const std::string& name : query.names()) {
    try {
      answer.add_sightings(volume->shows_scratch(name) ? Sightings::SEEN : Sightings::ABSENT);
    } catch (const Error& error) {
      if (error.error_number() != EACCES && error.error_number() != EPERM) throw;
      answer.add_sightings(Sightings::FORBIDDEN);
    }
    context.show_life();
  }
  return answer;
}

}  // namespace

Handlers target_handlers() {
  Handlers handlers = kept_file_handlers();
  handlers.insert(handlers.end(), {query_handler(inspect_target), query_handler(make_scratch),
                                   query_handler(remove_scratch), query_handler(leave_scratch),
                                   query_handler(find_scratch), query_handler(remount),
                                   query_handler(restore_mount), query_handler(evict_files),
                                   job_handler<pb::ObserveJob, Observer>()});
  return handlers;
}

}  // namespace lockstep
