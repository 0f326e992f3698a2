#include "controller/store/running_result.h"

#include <fcntl.h>
#include <google/protobuf/util/json_util.h>
#include <unistd.h>

#include <algorithm>
#include <functional>

#include "common/descriptor.h"
#include "common/error.h"
#include "common/files.h"
#include "common/units.h"
#include "controller/store/json.h"

namespace lockstep {
namespace {

constexpr size_t kLargestReplacedWhole = 128 * kKiB;
constexpr std::string_view kNoFigures = R"("results":[],)";
constexpr std::string_view kFiguresOpening = ",\"results\":[\n";
constexpr std::string_view kFiguresClosing = "]}\n";

size_t digest_of(const pb::Measurement& figure) {
  return std::hash<std::string>()(figure.SerializeAsString());
}

// Everything but the figures, with their list left open at the end.
std::string head_of(const pb::Result& result) {
  std::string json = message_json(without_figures(result));
  json.erase(json.find(kNoFigures), kNoFigures.size());
  json.pop_back();
  return json.append(kFiguresOpening);
}

}  // namespace

void RunningResult::add_file(const std::string& path) {
  if (std::ranges::count(files_, path, &File::path) == 0) files_.push_back({path});
}

// A revision is nearly always of one of the last few.
size_t RunningResult::first_changed(const pb::Result& result) const {
  const auto count = static_cast<size_t>(result.results_size());
  if (count != lines_.size()) return count > lines_.size() ? lines_.size() : 0;
  for (size_t place = count; place-- > 0;) {
    if (digest_of(result.results(static_cast<int>(place))) != lines_[place].digest) return place;
  }
  return count;
}

void RunningResult::save(const pb::Result& result) {
  const size_t first = first_changed(result);
  if (first < lines_.size()) figures_.resize(lines_[first].start);
  lines_.resize(first);
  const size_t unchanged = figures_.size();
  for (auto place = static_cast<int>(first); place < result.results_size(); ++place) {
    lines_.push_back({figures_.size(), digest_of(result.results(place))});
    figures_ += (place > 0 ? "," : "") + message_json(result.results(place)) + "\n";
  }
  const bool whole =
      figures_.size() <= kLargestReplacedWhole || figures_.size() > 2 * size_at_renewal_;
  if (whole) {
    head_ = head_of(result);
    size_at_renewal_ = figures_.size();
  }
  for (File& file : files_) {
    try {
      write(file, whole ? std::nullopt : std::optional(unchanged));
    } catch (const Error&) {
      file.size.reset();
    }
  }
}

void RunningResult::write(File& file, std::optional<size_t> unchanged_bytes) const {
  if (unchanged_bytes && file.size) {
    const Descriptor open(::open(file.path.c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC));
    // Another size means that somebody else has had the file.
    if (open && ::lseek(open.get(), 0, SEEK_END) == static_cast<off_t>(*file.size)) {
      const size_t offset = head_.size() + *unchanged_bytes;
      std::string rest = figures_.substr(*unchanged_bytes).append(kFiguresClosing);
      // Spaces cover what a longer figure left, so that one write does it all.
      rest.resize(std::max(rest.size(), *file.size - offset), ' ');
      ::lseek(open.get(), static_cast<off_t>(offset), SEEK_SET);
      write_all(open.get(), rest, file.path);
      file.size = offset + rest.size();
      return;
    }
  }
  const std::string text = (head_ + figures_).append(kFiguresClosing);
  replace_file(file.path, text);
  file.size = text.size();
}

std::optional<std::string> mend_running_result(std::string_view json) {
  size_t sound = json.find('\n') + 1;
  const std::string_view head = json.substr(0, sound);
  if (!head.ends_with(kFiguresOpening) ||
      head.find(R"("status":"running")") == std::string_view::npos) {
    return std::nullopt;
  }
  google::protobuf::util::JsonParseOptions options;
  options.ignore_unknown_fields = true;
  for (size_t end = json.find('\n', sound); end != std::string_view::npos;
       end = json.find('\n', sound)) {
    const size_t start = json[sound] == ',' ? sound + 1 : sound;
    const std::string line(json.substr(start, end - start));
    pb::Measurement figure;
    if (!google::protobuf::util::JsonStringToMessage(line, &figure, options).ok()) break;
    sound = end + 1;
  }
  return std::string(json.substr(0, sound)).append(kFiguresClosing);
}

}  // namespace lockstep
