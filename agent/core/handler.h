#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>
#include "agent/core/run_context.h"
#include "agent/core/workload.h"
#include "common/any.h"

namespace lockstep {

// How the agent serves one type of message: as a job, or as a query.
struct Handler {
  std::string type;
  std::function<std::unique_ptr<Workload>(const Any&, RunContext&)> make_workload;
  std::function<Any(const Any&, RunContext&)> answer;
};
using Handlers = std::vector<Handler>;

// `Kind` is a Workload that is constructed from (Job, RunContext&).
template <typename Job, typename Kind>
Handler job_handler() {
  return {.type = std::string(Job::descriptor()->full_name()),
          .make_workload = [](const Any& job, RunContext& context) -> std::unique_ptr<Workload> {
            return std::make_unique<Kind>(unpack<Job>(job), context);
          }};
}

template <typename Query, typename Answer>
Handler query_handler(Answer (*function)(const Query&, RunContext&)) {
  return {.type = std::string(Query::descriptor()->full_name()),
          .answer = [function](const Any& query, RunContext& context) {
            return pack(function(unpack<Query>(query), context));
          }};
}

}  // namespace lockstep
