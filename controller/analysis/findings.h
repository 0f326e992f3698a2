#pragma once

#include <string>
#include <vector>

#include <map>
#include <variant>
#include "controller/analysis/finding_table.h"
#include "controller/analysis/trace.h"
#include "proto/result.pb.h"

namespace lockstep {

// Numbers are in base units, and named as Finding.facts says.
using Facts = std::map<std::string, std::variant<double, std::string>>;

void add_finding(pb::Measurement& measurement, Cause cause, const Facts& facts = {},
                 const std::vector<std::string>& hosts = {}, Remedy remedy = {});
bool has_finding(const pb::Measurement& measurement, const std::string& code);
void withdraw_findings(pb::Measurement& measurement, const std::string& code);
// A figure that is made of, or rests on, others is no better than the worst of them: it takes the
// part's source if that is weaker, and each kind of finding that it lacks.
void inherit_doubts(pb::Measurement& figure, const pb::Measurement& part);

// Each adds its finding where it is deserved. docs/numbers.md gives the thresholds.
void find_late_start(pb::Measurement& measurement, const std::vector<Trace>& traces);
void find_stalled(pb::Measurement& measurement, const GroupRecord& record);
void find_short_run(pb::Measurement& measurement, Remedy remedy = {});
void find_straggler(pb::Measurement& measurement);
void find_cpu_bound(pb::Measurement& measurement, const GroupRecord& record);
// It compares the value with `offered`.
void find_rate_missed(pb::Measurement& measurement);

}  // namespace lockstep
