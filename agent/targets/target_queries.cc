#include "agent/targets/target_queries.h"

#include <google/protobuf/empty.pb.h>

#include "agent/targets/kept_files.h"
#include "agent/targets/open_volume.h"
#include "agent/targets/volume/volume.h"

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
  return volume->inspect();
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

}  // namespace

Handlers target_handlers() {
  Handlers handlers = kept_file_handlers();
  handlers.insert(handlers.end(), {query_handler(inspect_target), query_handler(make_scratch),
                                   query_handler(remove_scratch), query_handler(leave_scratch)});
  return handlers;
}

}  // namespace lockstep
