#pragma once

#include <string>
#include <vector>

#include "proto/history.pb.h"
#include "proto/result.pb.h"

namespace lockstep {

// One test of a plan, whether or not it gave figures. Each text is equal for equal ones.
struct Request {
  // Its family, targets and hosts.
  std::string place;
  // Those, and its options.
  std::string whole;
};

// What a figure measures: what the user asked for, and where. Never what Lockstep chose.
struct Subject {
  // With no points.
  pb::FigureHistory description;
  // Equal for equal subjects, and different for each figure of a result.
  std::string identity;
  // Equal for the same work, wherever and for however long it was done.
  std::string work;
  Request request;
};

// One for each of the result's figures, in their order.
std::vector<Subject> subjects_of(const pb::Result& result);
std::vector<Request> requests_of(const pb::Result& result);
std::string subject_identity(const pb::FigureHistory& description);

}  // namespace lockstep
