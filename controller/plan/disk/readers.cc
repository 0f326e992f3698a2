#include "controller/plan/disk/readers.h"

namespace lockstep {

FileAssignment assign_files(Session& /*session*/, const std::vector<WorkerFile>& files,
                            const pb::DiskJob& /*job*/, const TargetSurvey& /*targets*/) {
  FileAssignment assignment;
  for (size_t place = 0; place < files.size(); ++place)
    assignment[files[place].host].push_back(place);
  return assignment;
}

}  // namespace lockstep
