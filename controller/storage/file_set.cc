#include "controller/storage/file_set.h"
#include <fmt/format.h>
#include <cmath>
#include "common/limits.h"
#include "controller/model/option_rules.h"
#include "controller/storage/object_rules.h"
#include "controller/storage/scratch.h"
#include "controller/storage/storage_options.h"

namespace lockstep {
namespace {

// For --until-steady without --duration.
constexpr Nanos kLongestWaitForSteady = 2min;

}  // namespace

FileSet::FileSet(std::string family, Setup setup)
    : family_(std::move(family)), setup_(std::move(setup)) {
  const Settings& point = setup_.settings;
  if (point.given("keep")) kept_directory(point.text("keep"));
  steady_rule_of(point);
  if (point.text("arrivals") != "even" && !point.has("rate") && !point.has("total-rate") &&
      !point.has("latency-limit")) {
    throw bad_input("--arrivals needs a rate; add --rate, --total-rate or --latency-limit");
  }
  const TargetKind& kind = setup_.target_kind();
  if (kind.holds_objects) refuse_on_objects(family_, point);
  for (const std::string name : {"engine", "lock=file,record", "remount", "file"}) {
    const bool is_able = name == "file" ? kind.has_named_files : kind.is_mounted;
    if (is_able || !point.meets(name)) continue;
    throw bad_input(
        fmt::format("the agent's own client for {}:// has no --{}; drop it, or mount the {}",
                    kind.scheme, name.substr(0, name.find('=')), kind.path_word));
  }
}

Params FileSet::params() const {
  Params params = params_of(settings());
  const auto [least, most] = std::ranges::minmax(setup_.clients, {}, &Client::threads);
  params.set("threads", most.threads).set("clients", setup_.clients.size());
  if (least.threads < most.threads) params.set("fewest_threads", least.threads);
  if (settings().has("latency-limit"))
    params.set("latency_limit", lower_case(trim(settings().text("latency-limit"))));
  if (!setup_.target_label.empty()) params.set("target", setup_.target_label);
  return params;
}

SetFacts FileSet::facts() const {
  SetFacts facts{
      .hosts = setup_.clients.size(), .workers = setup_.workers(), .memory_bytes = UINT64_MAX};
  for (const std::string& test : tests())
    facts.longest = std::max(facts.longest, duration_of(test));
  facts.has_direct = survey_.all_of([](const auto& own) { return own.direct_block() > 0; });
  facts.holds_objects = setup_.target_kind().holds_objects;
  std::map<std::string, double> machine_workers;
  for (const auto& [host, own] : survey_.facts) {
    const uint64_t threads = setup_.clients[host].threads;
    machine_workers[session_->welcome(host).machine_id()] += static_cast<double>(threads);
    facts.memory_bytes =
        std::min(facts.memory_bytes, own.available_memory_bytes() / threads * facts.workers);
  }
  for (const auto& [host, own] : survey_.facts) {
    facts.machine_shares.emplace_back(
        session_->hosts()[host].name,
        machine_workers[session_->welcome(host).machine_id()] / static_cast<double>(facts.workers));
  }
  return facts;
}

std::string FileSet::lasting_files() const {
  if (!settings().given("keep")) return "";
  return fmt::format("{} {}/{}", family_, setup_.clients[0].target, settings().text("keep"));
}

HostTargets FileSet::locate() {
  HostTargets targets;
  for (const size_t host : live_hosts()) targets[host] = setup_.clients[host].target;
  return targets;
}

void FileSet::open(Session& session, Surveys& surveys) {
  session_ = &session;
  const HostTargets targets = locate();
  const auto known = std::ranges::find_if(surveys, [&](const TargetSurvey& survey) {
    return std::ranges::includes(survey.targets, targets);
  });
  if (known == surveys.end()) {
    survey_ = survey_targets(session, targets, survey_rules());
    if (settings().flag("remount")) check_remount(session, places_to_remount());
    find_observed_dir(session, settings(), survey_rules().may_write && !settings().is_on("file"),
                      survey_);
    surveys.push_back(survey_);
  } else {
    survey_ = *known;
  }
  const auto is_other = [&](const auto& host) { return !targets.contains(host.first); };
  std::erase_if(survey_.targets, is_other);
  std::erase_if(survey_.facts, is_other);
  adapt();
}

Nanos FileSet::duration_of(const std::string& /*test*/) const {
  if (settings().has("duration")) return settings().duration("duration");
  return settings().flag("until-steady") ? kLongestWaitForSteady : 0ns;
}

bool FileSet::is_timed() const {
  return std::ranges::any_of(std::array{"duration", "until-steady", "wear-out", "latency-limit"},
                             [&](const char* name) { return settings().is_on(name); });
}

bool FileSet::leaves_size_open() const {
  return settings().text("cache") == "cold" && !survey_.foreign_bytes &&
         std::ranges::none_of(settings().options(), [&](const Option& option) {
           return option.fixes_size && settings().is_on(option.name);
         });
}

Group FileSet::group_for(const Trial& trial) const {
  const PlannedTest test = planned(trial.test());
  const Nanos duration = trial.duration.value_or(duration_of(trial.test()));
  const bool must_finish = trial.role == Role::kUnmeasured && duration == 0ns;
  return {.test = test.name,
          .params = params(),
          .unit = is_rate_unit(test.unit) ? test.unit : Unit::kBytesPerSecond,
          .duration = duration,
          .stonewall = !must_finish && !settings().flag("no-stonewall"),
          .role = trial.role,
          .purpose = trial.purpose};
}

void FileSet::describe_caches(FileWork& work, bool is_repeated) const {
  // Eviction reaches contents, and no inode or name.
  const bool emptied = settings().flag("remount") || settings().flag("drop-caches");
  const bool is_warm = settings().text("cache") == "warm";
  work.warm = work.read_bytes > 0 ? is_warm && !work.direct : is_warm || !emptied;
  if (work.read_bytes == 0)
    work.cold_remedy = is_repeated ? Remedy("one-pass")
                       : emptied   ? Remedy("other-holders")
                                   : Remedy("empty-caches");
}

void FileSet::perform_untimed(const Trial& trial) {
  Group group = group_for(trial);
  perform(trial, group);
}

uint64_t FileSet::most_bytes(Space per_byte) const {
  const Space room = room_per_worker(survey_, setup_.clients);
  const double each = std::min(room.bytes / per_byte.bytes,
                               per_byte.inodes > 0 ? room.inodes / per_byte.inodes : HUGE_VAL);
  const double most = !setup_.target_kind().holds_objects ? static_cast<double>(kMaxFileBytes)
                      : settings().given("max-size")
                          ? static_cast<double>(settings().number("max-size"))
                          : kUsualObjectBytes;
  return static_cast<uint64_t>(
      std::clamp(kUsableShareOfSpace * each * static_cast<double>(setup_.workers()), 1.0, most));
}

void FileSet::require_room_per_worker(Space each, const std::string& sized_by) const {
  // The directory, its marker, and a label or a probe.
  constexpr double kInodesOfAScratch = 3;
  // Outgrowing the cache then chooses a size that fits.
  if (setup_.working_set == 0 && hides_a_cache() && is_size_open()) return;
  const std::string lasting = lasting_files();
  std::vector<SpaceNeed> needs;
  for (const auto& [host, facts] : survey_.facts) {
    const Client& client = setup_.clients[host];
    const auto workers = static_cast<double>(client.threads);
    needs.push_back({.host = host,
                     .target = client.target,
                     .facts = &facts,
                     .space = {each.bytes * workers,
                               (each.inodes * workers) + (each.inodes > 0 ? kInodesOfAScratch : 0)},
                     .files = lasting.empty() ? "" : fmt::format("{} {}", lasting, host),
                     .lasts = !lasting.empty()});
  }
  require_space(*session_, needs, sized_by);
}

pb::Pace FileSet::pace_of(const Trial& trial, uint64_t workers, double mean_bytes) const {
  const auto ops_per_s = [&](const std::string& name) {
    const Rate rate = settings().rate(name);
    return rate.ops_per_s + (rate.bytes_per_s / std::max(mean_bytes, 1.0));
  };
  const double total = trial.ops_per_s.value_or(ops_per_s("total-rate"));
  pb::Pace pace;
  pace.set_ops_per_s(total > 0 || trial.ops_per_s
                         ? total / static_cast<double>(std::max<uint64_t>(workers, 1))
                         : ops_per_s("rate"));
  pace.set_poisson(pace.ops_per_s() > 0 && settings().text("arrivals") == "poisson");
  if (total > 0 || pace.poisson()) pace.set_all_workers(workers);
  return pace;
}

}  // namespace lockstep
