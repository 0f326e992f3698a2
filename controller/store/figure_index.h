#pragma once

#include <string>

#include "controller/store/database.h"
#include "controller/store/run_search.h"
#include "proto/history.pb.h"
#include "proto/result.pb.h"

namespace lockstep {

// The part of the store's database that follows each figure over its runs.

// `run` is the row of that result in the table of runs.
void index_figures(Database& database, int64_t run, const pb::RunSummary& summary,
                   const pb::Result& result);
// Among the runs that meet the condition. `like_file` stands for the query's `like_run`.
pb::FigureHistories find_figures(Database& database, const pb::FigureQuery& query,
                                 const RunCondition& runs, const std::string& like_file);

}  // namespace lockstep
