#include "agent/targets/kept_files.h"

#include <google/protobuf/empty.pb.h>
#include <google/protobuf/text_format.h>

#include <optional>

#include "agent/engines/transfer.h"
#include "agent/targets/target_table.h"
#include "common/error.h"
#include "common/scratch_names.h"
#include "proto/kept.pb.h"

namespace lockstep {
namespace {

// A label is padded to this length, so that one small write replaces it.
constexpr size_t kLabelBytes = 256;

pb::DiskFile label_of(pb::DiskFile file) {
  if (file.scratch().empty()) throw bad_input("only files in Lockstep's directories have labels");
  file.set_name(file.name() + std::string(kLabelSuffix));
  return file;
}

// Through the engines, so that it works on any volume.
void transfer_text(Volume& volume, const pb::DiskFile& file, uint64_t offset, std::string& text,
                   bool write) {
  pb::FileJob job;
  job.mutable_engine()->set_name("psync");
  job.mutable_engine()->set_depth(1);
  job.mutable_source()->set_block(text.size());
  job.mutable_files()->set_size(text.size());
  const std::span<std::byte> bytes = std::as_writable_bytes(std::span(text));
  const auto engine = volume.open({job, file, write, false, bytes});
  transfer_one(*engine, {bytes.data(), offset, bytes.size(), write_if(write)});
  if (write) engine->flush();
}

// Nothing if the file is missing or too short.
std::optional<std::string> read_text(Volume& volume, const pb::DiskFile& file, uint64_t offset,
                                     size_t length) {
  std::string text(length, ' ');
  try {
    transfer_text(volume, file, offset, text, false);
  } catch (const Error& error) {
    // A server that fails for a while must not be taken for one that has lost the file.
    const bool lacks_directory =
        error.status() == ExitStatus::kBadInput && error.error_number() == 0;
    if (!lacks_directory && error.error_number() != ENODATA && error.error_number() != ENOENT)
      throw;
    return std::nullopt;
  }
  return text;
}

pb::KeptFiles read_kept(const pb::ReadKept& query, RunContext& context) {
  pb::KeptFiles answer;
  if (query.files().empty()) return answer;
  const auto volume = open_volume(query.files(0).target(), context);
  for (const pb::DiskFile& file : query.files()) {
    pb::KeptFile& kept = *answer.add_files();
    const auto label = read_text(*volume, label_of(file), 0, kLabelBytes);
    google::protobuf::TextFormat::Parser parser;
    parser.AllowUnknownField(true);
    if (!label || !parser.ParseFromString(*label, &kept)) kept.Clear();
    kept.set_cut_short(kept.size() > 0 && !read_text(*volume, file, kept.size() - 1, 1));
    context.show_life();
  }
  return answer;
}

google::protobuf::Empty write_kept(const pb::WriteKept& query, RunContext& context) {
  if (query.files().empty()) return {};
  const auto volume = open_volume(query.files(0).target(), context);
  for (const pb::DiskFile& file : query.files()) {
    pb::KeptFile kept;
    kept.set_size(query.size());
    kept.set_id(file.id());
    kept.set_generation(file.generation());
    kept.set_compressible_percent(query.compressible_percent());
    kept.set_patchy(query.patchy());
    kept.set_run_id(context.run_id().substr(0, 32));
    std::string label;
    if (kept.size() > 0) std::ignore = google::protobuf::TextFormat::PrintToString(kept, &label);
    label.resize(kLabelBytes, ' ');
    transfer_text(*volume, label_of(file), 0, label, true);
    context.show_life();
  }
  return {};
}

pb::Cleaned clean_target(const pb::CleanTarget& query, RunContext& context) {
  const auto volume = open_volume(query.target(), context);
  pb::Cleaned cleaned;
  const auto conclude = [&](const std::string& name, bool in_use) {
    *(in_use                         ? cleaned.add_in_use()
      : volume->remove_scratch(name) ? cleaned.add_removed()
                                     : cleaned.add_shared_with_user()) = name;
  };
  std::vector<std::string> doubtful;
  std::vector<std::unique_ptr<Marker>> markers;
  for (FoundScratch& scratch : volume->list_scratches(query.name())) {
    if (!scratch.marker) {
      conclude(scratch.name, scratch.is_locked);
      continue;
    }
    doubtful.push_back(scratch.name);
    markers.push_back(std::move(scratch.marker));
  }
  const std::vector<bool> in_use = ask_markers(markers, context);
  for (size_t place = 0; place < doubtful.size(); ++place) conclude(doubtful[place], in_use[place]);
  return cleaned;
}

}  // namespace

Handlers kept_file_handlers() {
  return {query_handler(read_kept), query_handler(write_kept), query_handler(clean_target)};
}

}  // namespace lockstep
