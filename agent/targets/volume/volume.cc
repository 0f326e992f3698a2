#include "agent/targets/volume/volume.h"

#include <filesystem>

namespace lockstep {

std::string path_of(const pb::DiskFile& file) {
  if (file.name().empty()) return file.target();
  return std::filesystem::path(file.target()) / file.scratch() / file.name();
}

}  // namespace lockstep
