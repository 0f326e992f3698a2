#pragma once

#include <set>
#include "controller/storage/target_survey.h"

namespace lockstep {

// A set's files, as an agent on the server finds them beneath the target.
struct ServerFiles {
  std::set<std::string> scratches;
  // An empty one is the target itself, where that is a file.
  std::set<std::string> paths;
  bool whole_tree = false;
};

// Sets the survey's observed_dir: --observe-dir, or else the export's own path if every observer
// sees there what a client makes. From then on they count only the disks beneath it.
void find_observed_dir(Session& session, const Settings& settings, bool may_write,
                       TargetSurvey& survey);
// Has the observers drop these files from their cache, if they know where the target is.
void evict_on_server(Session& session, const TargetSurvey& survey, const ServerFiles& files);

// Has each host drop from its cache all that is in its scratch directory, as far as a program
// can without root: the files' contents and, on a network file system, the listings.
// `listings_only` opens no file. `drop_caches` also empties the whole system's.
void evict_on_clients(Session& session, const TargetSurvey& survey,
                      const std::map<size_t, std::string>& scratches, bool drop_caches,
                      bool listings_only);

// Fails the run now, before any load, unless every host may remount its place.
void check_remount(Session& session, const HostTargets& places);
// Unmounts and mounts again the file system that holds each host's place.
void remount(Session& session, const TargetSurvey& survey, const HostTargets& places);

}  // namespace lockstep
