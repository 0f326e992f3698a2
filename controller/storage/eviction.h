#pragma once

#include <map>
#include <set>
#include <string>

#include "controller/model/options.h"
#include "controller/session/session.h"
#include "controller/storage/mount_survey.h"

namespace lockstep {

// Has the observers count only the disks beneath --observe-dir, and drop from their cache the
// files in these scratch directories; an empty name is the target itself, where that is a file.
// Call it before each phase. It does nothing without --observe-dir.
void ready_observers(Session& session, const Settings& settings,
                     const std::set<std::string>& scratches = {});

// Has each host drop from its cache all that is in its scratch directory, as far as a program
// can without root: the files' contents and, on a network file system, the listings.
// `listings_only` opens no file. `drop_caches` also empties the whole system's.
void evict_scratches(Session& session, const HostTargets& targets,
                     const std::map<size_t, std::string>& scratches, bool drop_caches = false,
                     bool listings_only = false);

}  // namespace lockstep
