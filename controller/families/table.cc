#include "controller/families/table.h"

#include "controller/families/disk/disk_family.h"
#include "controller/families/disk/pass_set.h"
#include "controller/families/files/files_family.h"
#include "controller/families/gpu/gpu_family.h"
#include "controller/families/integrity/integrity_family.h"
#include "controller/families/kernels/kernel_families.h"
#include "controller/families/meta/meta_family.h"
#include "controller/families/net/net_family.h"
#include "controller/families/replay/replay_family.h"
#include "controller/families/survey/survey_family.h"
#include "controller/families/xor/xor_family.h"

namespace lockstep {

const std::vector<Family>& families() {
  static const std::vector<Family> kFamilies = {
      disk_family(),   files_family(), meta_family(),   replay_family(), integrity_family(),
      net_family(),    mem_family(),   cpu_family(),    os_family(),     gpu_family(),
      survey_family(), xor_family(),   iozone_family(),
  };
  return kFamilies;
}

}  // namespace lockstep
