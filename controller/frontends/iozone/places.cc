#include "controller/frontends/iozone/places.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "common/error.h"
#include "controller/frontends/iozone/grid.h"

namespace lockstep::iozone {
namespace {

std::string file_name_of(const Request& request, size_t worker) {
  if (request.cluster() && !request.clients[worker].file.empty()) {
    return request.clients[worker].file;
  }
  if (!request.files.empty()) return request.files[worker];
  return request.throughput() ? fmt::format("iozone.DUMMY.{}", worker) : "iozone.tmp";
}

// A client's relative directory starts at the login directory, where its agent is started.
std::filesystem::path client_directory(const Client& client) {
  const std::string& directory = client.directory;
  return std::filesystem::path("/proc/self/cwd") /
         directory.substr(directory.starts_with("~/") ? 2 : 0);
}

}  // namespace

std::vector<FileSpot> places_of(const Request& request) {
  std::vector<FileSpot> places;
  std::map<std::string, size_t> hosts;
  for (size_t worker = 0; worker < most_workers(request); ++worker) {
    std::filesystem::path path = file_name_of(request, worker);
    size_t host = 0;
    if (request.cluster()) {
      path = client_directory(request.clients[worker]) / path;
      host = hosts.emplace(request.clients[worker].host, hosts.size()).first->second;
    } else {
      const bool placed = request.files.empty() && request.directory != ".";
      path = std::filesystem::absolute(placed ? request.directory / path : path);
    }
    if (!path.has_filename() || path.filename() == "." || path.filename() == "..") {
      throw bad_input(fmt::format("{} is a directory; name a file in it", path.string()));
    }
    places.push_back({host, path.parent_path(), path.filename()});
  }
  return places;
}

void require_directories(const Request& request) {
  for (const FileSpot& place : places_of(request)) {
    std::error_code error;
    if (std::filesystem::is_directory(place.directory, error)) continue;
    throw bad_input(
        fmt::format("there is no directory {}; make it, or correct -f or -F", place.directory));
  }
}

}  // namespace lockstep::iozone
