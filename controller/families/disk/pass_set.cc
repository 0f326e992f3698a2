#include "controller/families/disk/pass_set.h"
#include <fmt/format.h>
#include <filesystem>
#include <span>
#include "common/grants.h"
#include "common/limits.h"
#include "common/random.h"
#include "controller/analysis/sources.h"
#include "controller/families/disk/block_set.h"
#include "controller/families/disk/pass_setup.h"
#include "controller/fleet/fleet.h"
#include "controller/storage/file_names.h"
#include "controller/storage/named_files.h"
#include "controller/storage/storage_plan.h"

namespace lockstep {
namespace {

double longest_settling_s(const GroupRecord& record) {
  Nanos settle{0};
  for (const HostRecord& host : record.hosts) {
    if (!host.record.has_detail()) continue;
    settle = std::max(settle, Nanos(unpack<pb::DiskDetail>(host.record.detail()).settle_ns()));
  }
  return to_seconds(settle);
}

// The workers' files in one cell of the grid, and what each holds from one pass to the next.
class PassSet final : public BlockSet {
 public:
  PassSet(Setup own, std::shared_ptr<const PassSetup> grid, const GridCell& cell)
      : BlockSet("iozone", std::move(own)), grid_(std::move(grid)), cell_(cell) {}

  std::vector<std::string> tests() const override { return grid_->settings.values("tests"); }
  Params params() const override { return cell_.params(); }
  SetFacts facts() const override {
    return {.space_bytes =
                static_cast<double>(cell_.file_kib * kKiB) * static_cast<double>(cell_.workers)};
  }

  // For the whole grid, so that nothing is written before a file is refused.
  void check() override {
    uint64_t largest = 0;
    for (const GridCell& cell : grid_->cells)
      largest = std::max(largest, cell.file_kib / cell.record_kib * cell.record_kib * kKiB);
    for (size_t worker = 0; worker < workers_files_.size(); ++worker) {
      NamedFiles::File& file = *workers_files_[worker];
      const auto refuse_if = [&](bool cannot, const std::string& why) {
        if (cannot)
          throw bad_input(file.place.path() + why)
              .on_host(session().hosts()[grid_->spots[worker].host].name);
      };
      file.place.set_length(largest);
      refuse_if(file.is_users() && grid_->changes_files(),
                " is not a file that Lockstep made, and would be overwritten; remove it or use "
                "another name");
      refuse_if(file.is_users() && file.found.id() == 0 && settings().flag("verify"),
                " is not a file that Lockstep made, so it cannot be checked; drop -+d and -V");
      const std::string state = file.found.kind() == NamedFiles::Found::MISSING
                                    ? "is missing"
                                    : fmt::format("has {} kB", file.found.size() / kKiB);
      refuse_if(
          grid_->needs_kept_file() && file.lacking() > 0,
          fmt::format(" {}, and the tests need {} kB; add -i 0, or first write it with -i 0 -w",
                      state, largest / kKiB));
    }
    if (grid_->changes_files()) files_->require_room(survey(), true, "-s or -g");
    make_files();
  }

  void prepare(const Trial& /*trial*/) override {
    const bool is_first = !std::exchange(begun_, true);
    if (is_first) make_files();
    if (!is_first || &cell_ != &grid_->cells.front())
      session().pause(grid_->settings.duration("pause"));
  }

  ServerFiles files_on_server(const Trial& /*trial*/) const override { return {}; }

  TrialData data_of(const Trial& trial) const override {
    TrialData data{.reads = disk_pass(trial.test()).access == pb::FileJob::READ &&
                            (settings().flag("direct") || settings().flag("remount"))};
    for (size_t worker = 0; worker < cell_.workers; ++worker) {
      data.add_extent(grid_->spots[worker].host, workers_files_[worker]->for_job(),
                      cell_.file_kib / cell_.record_kib * cell_.record_kib * kKiB);
    }
    return data;
  }

  HostTargets places_to_remount() const override {
    HostTargets points;
    for (const FileSpot& spot : grid_->spots) points[spot.host] = grid_->settings.text("remount");
    return points;
  }

  GroupRecord perform(const Trial& trial, Group& group) override {
    const DiskPass& pass = disk_pass(trial.test());
    const pb::FileJob job = grid_->job(pass, cell_);
    FileJobs jobs;
    for (size_t worker = 0; worker < cell_.workers; ++worker) {
      const bool only_reads =
          pass.access == pb::FileJob::MIXED && grid_->reads_in_mix(worker, cell_.workers);
      *jobs.try_emplace(grid_->spots[worker].host, job).first->second.mutable_files()->add_list() =
          enter(*workers_files_[worker], job, only_reads);
    }
    group.stonewall = grid_->stonewalls(pass);
    return run_file_jobs(trial, group, std::move(jobs));
  }

  Figures figures(const Trial& trial, Judge& judge) override {
    const bool mixed = disk_pass(trial.test()).access == pb::FileJob::MIXED;
    Figures figures = mixed ? Figures{judge.figure()} : BlockSet::figures(trial, judge);
    pb::Measurement& figure = figures.at(0);
    // The counters cannot be split between its readers and its writers.
    if (mixed) {
      figure.set_source(name_of(Source::kUnproven));
      set_cached_share(figure, {});
    }
    (*figure.mutable_evidence())[kUntilSettled] =
        (figure.bytes() / figure.rates().overall()) + longest_settling_s(judge.record);
    return figures;
  }

  // Files from an earlier run serve every cell.
  void release() override {
    if (!grid_->needs_kept_file() || &cell_ == &grid_->cells.back()) files_->release();
  }

 private:
  HostTargets locate() override {
    files_.emplace(session(), !grid_->settings.flag("leave-files"));
    for (const FileSpot& spot : grid_->spots)
      workers_files_.push_back(&files_->add(spot.host, spot.directory, spot.path()));
    std::vector<size_t> hosts = live_hosts();
    std::erase_if(hosts, [&](size_t host) { return !files_->hosts.contains(host); });
    files_->find(hosts, grid_->changes_files());
    HostTargets first_files;
    for (size_t worker = 0; worker < workers_files_.size(); ++worker) {
      if (std::ranges::binary_search(hosts, grid_->spots[worker].host))
        first_files.emplace(grid_->spots[worker].host, workers_files_[worker]->survey_target());
    }
    return first_files;
  }

  // As in IOzone, each host works wherever its line says, and nothing else is put there.
  SurveyRules survey_rules() const override { return {.may_differ = true, .may_write = false}; }
  void adapt() override {}

  void make_files() {
    if (!grid_->changes_files()) return;
    const auto own = std::span(workers_files_).first(cell_.workers);
    for (NamedFiles::File* file : own) file->is_wanted = true;
    std::vector<size_t> hosts;
    for (const auto& [host, target] : survey().targets) hosts.push_back(host);
    files_->make(hosts, pb::MakeFiles::NO_ROOM, true);
    std::set<std::pair<size_t, uint64_t>> seen;
    for (size_t worker = 0; worker < own.size(); ++worker) {
      NamedFiles::Found& found = own[worker]->found;
      if (found.size() == 0) found.set_id(random_word() << 24);
      if (found.identity() == 0 || seen.emplace(grid_->spots[worker].host, found.identity()).second)
        continue;
      throw bad_input(fmt::format("two workers would write {}; give each a file of its own",
                                  own[worker]->place.path()));
    }
  }

  // The worker's entry in a job that is about to run.
  static pb::DiskFile enter(NamedFiles::File& named, const pb::FileJob& job, bool only_read) {
    NamedFiles::Found& state = named.found;
    const bool writes = job.source().access() == pb::FileJob::WRITE && !only_read;
    if (job.files().fresh()) {
      state.set_size(0);
      state.set_id(random_word() << 24);
    }
    pb::DiskFile file = named.for_job();
    file.set_id(state.id());
    file.set_only_read(only_read);
    // A pass that leaves part of the file alone writes the same generation again, or the file could
    // not be checked afterwards.
    const bool whole =
        job.source().pattern() != pb::FileJob::SAME_BLOCK && job.files().size() >= state.size();
    if (writes && whole) state.set_generation(state.generation() + 1);
    file.set_generation(state.generation() - (writes ? 1 : 0));
    return file;
  }

  std::shared_ptr<const PassSetup> grid_;
  // One of the grid's own.
  const GridCell& cell_;
  std::optional<NamedFiles> files_;
  // For the largest count of workers.
  std::vector<NamedFiles::File*> workers_files_;
  bool begun_ = false;
};

// A step for each cell.
Plan make_pass_plan(const Settings& settings, const std::vector<HostSpec>& hosts) {
  const auto grid = std::make_shared<const PassSetup>(settings, hosts.size());
  const auto surveys = std::make_shared<Surveys>();
  Plan plan;
  for (const GridCell& cell : grid->cells) {
    const MakeSet make = [grid, &cell](Setup setup) {
      return std::make_unique<PassSet>(std::move(setup), grid, cell);
    };
    plan.push_back(storage_step(
        std::make_shared<SetSource>(SetSource{make, grid->spots[0].directory, "", hosts, surveys}),
        grid->disk_settings()));
    if (plan.size() > 1) plan.back().preflight = nullptr;
  }
  return plan;
}

void name_agents(const Settings& settings, FleetSpec& fleet) {
  const std::vector<std::string> programs = file_patterns(settings.text("agents"));
  fleet.push_if_missing = true;
  for (size_t host = 0; host < std::min(programs.size(), fleet.hosts.size()); ++host) {
    if (programs[host] != "-")
      fleet.hosts[host].agent_program = fill_file_pattern(programs[host], "", 0, 0);
  }
}

// Agents are allowed each file's directory, in place of the file.
void allow_directories_of_files(const Settings& settings, FleetSpec& fleet) {
  namespace fs = std::filesystem;
  for (const std::string& file : settings.arguments) {
    if (const auto own = std::ranges::find(fleet.allowed, file); own != fleet.allowed.end()) {
      *own = fs::path(file).parent_path();
    }
    // A link may lead elsewhere, to a file that is only read.
    std::error_code absent;
    const fs::path real = fs::canonical(file, absent);
    if (!absent && fleet.launch == FleetSpec::Launch::kLocal) {
      fleet.allowed.push_back(real.parent_path());
    }
  }
  if (settings.has("agents")) name_agents(settings, fleet);
  if (settings.has("remount")) fleet.allowed.push_back(kRemountGrant + settings.text("remount"));
}

std::string absolute_file(const std::string& target) {
  const std::filesystem::path name = std::filesystem::path(target).filename();
  if (name.empty() || name == "." || name == "..") {
    throw bad_input("'" + target + "' is a directory; name a file in it");
  }
  return std::filesystem::absolute(target);
}

}  // namespace

Family iozone_family() {
  return {.name = "iozone",
          .summary = "Disk tests as IOzone arranges them",
          .options = pass_options(),
          .least_targets = 1,
          .most_targets = kMaxThreads,
          .directory_options = {"remount"},
          .make_plan = make_pass_plan,
          .shape_fleet = allow_directories_of_files,
          .resolve_target = absolute_file,
          .has_command = false};
}

}  // namespace lockstep
