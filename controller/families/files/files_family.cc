#include "controller/families/files/files_family.h"

#include "common/grants.h"
#include "controller/families/files/files_options.h"
#include "controller/families/files/tree_set.h"
#include "controller/fleet/fleet.h"
#include "controller/storage/storage_plan.h"

namespace lockstep {

Family files_family() {
  return {.name = "files",
          .summary = "Many whole files, written, read and deleted; or read your own",
          .examples =
              {"lockstep files /mnt/data --local 4 --size 4k:70+1m:30",
               "lockstep files /mnt/data/images --existing --threads 16",
               "lockstep files /mnt/data --mix stat:70+read:20+write:10 --latency-limit p99:5ms"},
          .options = files_options(),
          .usual_options =
              "tests files size threads duration existing mix beyond-cache saturate latency-limit",
          .least_targets = 1,
          .most_targets = 64,
          .make_plan = plan_for_sets<TreeSet>,
          .shape_fleet = [](const Settings& settings, FleetSpec& fleet) {
            if (!settings.flag("existing")) return;
            for (const std::string& target : settings.arguments)
              fleet.allowed.push_back(kLinksGrant + target);
          }};
}

}  // namespace lockstep
