#pragma once

#include <string>
#include <vector>

#include "controller/families/disk/pass_table.h"
#include "controller/model/host.h"
#include "controller/model/options.h"

namespace lockstep {

// Some of the disk family's, and those that only passes have.
Options pass_options();

// Where one worker's file lies.
struct FileSpot {
  // A place in the test's list of hosts.
  size_t host = 0;
  std::string directory;
  std::string name;

  std::string path() const;
};

// A test of the iozone family, whose TARGETs are its workers' files.
class PassSetup {
 public:
  // Throws bad_input.
  PassSetup(Settings given, size_t host_count);

  Settings settings;
  std::vector<const DiskPass*> passes;
  std::vector<GridCell> cells;
  // By worker number, for the largest count.
  std::vector<FileSpot> spots;

  // What the passes share, as the disk family would read it.
  Settings disk_settings() const;
  // Without its files.
  pb::FileJob job(const DiskPass& pass, const GridCell& cell) const;
  bool reads_in_mix(uint64_t worker, uint64_t workers) const;
  bool stonewalls(const DiskPass& pass) const;
  // Whether some pass needs a whole file before any has made one.
  bool needs_kept_file() const;
  bool changes_files() const;

 private:
  // IOzone's throughput mode.
  bool has_workers() const { return settings.given("threads"); }
  Settings disk_settings(const DiskPass& pass, const GridCell& cell) const;
  bool locks_file(const DiskPass& pass) const;
};

}  // namespace lockstep
