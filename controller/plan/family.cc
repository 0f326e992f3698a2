#include "controller/plan/family.h"

#include "controller/plan/disk/disk_family.h"
#include "controller/plan/kernels/kernel_families.h"
#include "controller/plan/meta/meta_family.h"
#include "controller/plan/net/net_family.h"
#include "controller/plan/survey/survey_family.h"

namespace lockstep {

const std::vector<Family>& families() {
  static const std::vector<Family> kFamilies = {
      disk_family(), meta_family(), net_family(),    mem_family(),
      cpu_family(),  os_family(),   survey_family(),
  };
  return kFamilies;
}

}  // namespace lockstep
