#pragma once

#include "controller/analysis/steady.h"
#include "controller/storage/source.h"

namespace lockstep {

// Turns the record of a trial into figures, and holds them against the evidence.
class Judge {
 public:
  // The survey must outlive this.
  Judge(Group group, GroupRecord record, FileWork work, const TargetSurvey& survey,
        std::optional<SteadyRule> rule);

  Group group;
  GroupRecord record;
  FileWork work;

  // Of one lane, or of all. It is the case of that name, where one is given.
  pb::Measurement figure(const std::optional<std::string>& lane = {},
                         const std::string& as_case = "") const;
  // Where the bytes came from or went, and who else moved any.
  void weigh_source(pb::Measurement& figure,
                    FileWork::Counts counts = FileWork::Counts::kAll) const;
  // Whether the rate held, lasted, was even over the hosts, and was the storage's to set.
  void weigh_rate(pb::Measurement& figure) const;

 private:
  const TargetSurvey& survey_;
  std::optional<SteadyRule> rule_;
  std::optional<SteadyRule::Verdict> steady_;
};

struct LaneTotals {
  double ops = 0;
  double bytes = 0;
};
// Of one lane, or of all but the flushes.
LaneTotals totals_of(const GroupRecord& record, const std::optional<std::string>& lane = {});

}  // namespace lockstep
