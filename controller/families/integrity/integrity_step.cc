#include "controller/families/integrity/integrity_step.h"

#include <absl/cleanup/cleanup.h>
#include <fmt/format.h>

#include "common/random.h"
#include "controller/analysis/limits.h"
#include "controller/analysis/measure.h"
#include "controller/families/integrity/agreement.h"
#include "controller/families/integrity/durability.h"
#include "controller/families/integrity/kept_record.h"
#include "controller/model/option_rules.h"
#include "controller/storage/scratch.h"
#include "controller/storage/space.h"
#include "controller/storage/target_survey.h"
#include "proto/nfs.pb.h"

namespace lockstep {
namespace {

std::string list_outages(const Outcomes& seen, Instant began_at) {
  constexpr size_t kMostListed = 20;
  std::vector<std::string> parts;
  for (const auto& [at, length] :
       std::span(seen.outages).first(std::min(seen.outages.size(), kMostListed))) {
    parts.push_back(fmt::format("{:.1f} s from second {:.0f}", to_seconds(length),
                                std::max(0.0, to_seconds(at - began_at))));
  }
  return fmt::format("the {}outages lasted {}", seen.outages.size() > kMostListed ? "first " : "",
                     list_in_words(parts));
}

// Long enough for a person to cause a fault.
constexpr Nanos kUsualDurabilityTime = 30s;
constexpr Nanos kUsualAgreementTime = 2s;
constexpr Nanos kTimeBetweenSaves = 1s;
constexpr Nanos kSilenceWorthShowing = 1s;

HostTargets live_targets(const Session& session, const Setup& setup) {
  HostTargets targets;
  for (const size_t host : session.live_hosts(setup.clients.size()))
    targets[host] = setup.clients[host].target;
  return targets;
}

std::vector<size_t> hosts_that_miss(Session& session, const HostTargets& targets,
                                    const std::string& directory) {
  std::vector<size_t> hosts;
  const auto fill = [&](size_t, pb::FindScratch& query) { query.add_names(directory); };
  for (const auto& [host, answer] :
       session.ask("looking for the directory", queries_about<pb::FindScratch>(targets, fill))) {
    if (unpack<pb::ScratchSightings>(answer).sightings(0) != pb::ScratchSightings::SEEN)
      hosts.push_back(host);
  }
  return hosts;
}

// What the mounts show of why that test may have failed.
std::string likely_cause(const Session& session, const std::string& test) {
  static const std::multimap<std::string, std::pair<std::string, const char*>> kCauses = {
      {"durability", {"soft", "it gives up on a write after a time"}},
      {"visibility", {"nocto", "an open does not ask the server whether the file has changed"}},
      {"locks", {"nolock", "its locks exclude nobody on another host"}},
      {"locks", {"local_lock=", "some of its locks exclude nobody on another host"}}};
  for (const pb::HostInfo& host : session.result().hosts()) {
    if (!host.inventory().contains("nfs.options")) continue;
    for (auto [cause, end] = kCauses.equal_range(test); cause != end; ++cause) {
      for (const std::string& option : split(host.inventory().at("nfs.options"), ',')) {
        if (option.starts_with(cause->second.first) && option != "local_lock=none" &&
            option != "softreval")
          return fmt::format("the likely cause is that {} mounts it with {}, so {}", host.name(),
                             option, cause->second.second);
      }
    }
  }
  return test == "durability" ? "look for an async export, or a write cache that nothing protects"
                              : "";
}

// One test, from its directory to its figure.
class IntegrityRun {
 public:
  IntegrityRun(Session& session, Setup setup, std::string test)
      : session_(session),
        setup_(std::move(setup)),
        test_(std::move(test)),
        dispatcher_(host_names(), session.now()) {
    // A lost host's agent would remove any other directory, with what the survivors must check.
    keeps_ = test_ == "durability" && setup_.settings.given("keep");
    name_ = keeps_ ? setup_.settings.text("keep") : "integrity-" + random_hex(8);
    setup_.settings.set("keep", name_);
  }

  void run() {
    session_.defer_interrupts(true);
    const absl::Cleanup stop_deferring = [this] { session_.defer_interrupts(false); };
    prepare();
    try {
      const GroupRecord record = session_.run(make_group());
      pb::Measurement figure = make_figure(is_finished_ && dispatcher_.outcomes.judged > 0);
      name_limit(figure, record);
      publish(std::move(figure));
    } catch (...) {
      leave_files();
      throw;
    }
    keeps_ || dispatcher_.outcomes.violations > 0 ? leave_files() : remove_files();
    if (session_.is_interrupted()) throw RunAborted();
  }

 private:
  const Settings& settings() const { return setup_.settings; }
  std::string directory() const { return kept_directory(name_); }
  std::string path() const { return setup_.clients[0].target + "/" + directory(); }
  std::string record_path() const { return kept_record_path(setup_.clients[0].target, name_); }

  std::map<size_t, std::string> host_names() const {
    std::map<size_t, std::string> names;
    for (const size_t host : session_.live_hosts(setup_.clients.size()))
      names[host] = printable(session_.hosts()[host].name);
    return names;
  }

  void prepare() {
    if (std::optional<pb::DurabilityRecord> earlier =
            keeps_ ? load_kept_record(record_path()) : std::nullopt) {
      durability_.emplace(dispatcher_, std::move(*earlier));
      only_checks_ = true;
      return;
    }
    Scratch(session_, setup_, true).make();
    // This also makes each host forget that the name was absent.
    hosts_that_miss(session_, live_targets(session_, setup_), directory());
    if (test_ != "durability") return;
    const uint64_t block = settings().number("block");
    durability_.emplace(dispatcher_, key_, block, settings().number("threads"),
                        setup_.target_kind().holds_objects ? 0 : settings().number("size") / block);
    if (keeps_) save_kept_record(record_path(), durability_->record());
    session_.announce(fmt::format(
        "Writing for {}. Cause the fault now: a failover, a pulled cable or a power cut.",
        format_duration(duration())));
  }

  Nanos duration() const {
    if (settings().has("duration")) return settings().duration("duration");
    return test_ == "durability" ? kUsualDurabilityTime : kUsualAgreementTime;
  }
  uint32_t workers() const { return durability_ ? durability_->workers() : kAgreementWorkers; }

  Group blank_group() const {
    Group group{.test = "integrity." + test_, .unit = Unit::kViolations, .stonewall = false};
    group.params.set("clients", uint64_t{setup_.clients.size()});
    if (!setup_.target_label.empty()) group.params.set("target", setup_.target_label);
    return group;
  }

  Group make_group() {
    Group group = blank_group();
    group.jobs = queries_about<pb::IntegrityJob>(
        live_targets(session_, setup_), [&](size_t, pb::IntegrityJob& job) {
          job.set_scratch(directory());
          job.set_workers(workers());
          job.set_key(durability_ ? durability_->record().key() : key_);
          job.set_block(durability_ ? durability_->record().block() : settings().number("block"));
        });
    group.steering = {.on_note =
                          [this](size_t host, const Any& note) {
                            dispatcher_.hear(host, unpack<pb::OrderReport>(note), session_.now());
                            return next_orders();
                          },
                      .on_tick = [this] { return tick(); },
                      .status = [this] { return status(); }};
    group.on_unfinished = [this](pb::Measurement& figure) { figure = make_figure(false); };
    return group;
  }

  void start() {
    static const std::map<std::string, void (*)(Dispatcher&)> kStarts = {
        {"visibility", start_visibility},
        {"rename", start_rename},
        {"locks", start_locks},
        {"exclusive", start_exclusive}};
    began_at_ = saved_at_ = session_.now();
    durability_ ? durability_->start() : kStarts.at(test_)(dispatcher_);
  }

  std::vector<Assignment> tick() {
    const Instant now = session_.now();
    if (!began_at_) start();
    const std::vector<size_t> live = session_.live_hosts();
    for (const size_t host : std::set(dispatcher_.live_hosts())) {
      if (!std::ranges::binary_search(live, host)) dispatcher_.lose(host);
    }
    if (keeps_ && !only_checks_ && now - saved_at_ >= kTimeBetweenSaves) {
      save_kept_record(record_path(), durability_->record());
      saved_at_ = now;
    }
    if (!ending_at_ &&
        (only_checks_ || now - *began_at_ >= duration() || session_.is_interrupted()))
      ending_at_ = now;
    if (ending_at_ && !awaits_a_first_round(now - *ending_at_)) dispatcher_.wind_up();
    if (ending_at_ && !is_finished_ &&
        now - std::max(*ending_at_, dispatcher_.served_at()) >= session_.stall_timeout())
      give_up();
    return next_orders();
  }

  // On slow storage one round can outlast the duration, and ending then would leave no figure.
  bool awaits_a_first_round(Nanos overtime) const {
    const Outcomes& seen = dispatcher_.outcomes;
    return seen.judged == 0 && seen.last_error.empty() && !only_checks_ &&
           !session_.is_interrupted() && overtime < session_.stall_timeout();
  }

  std::vector<Assignment> next_orders() {
    const bool has_hosts = !dispatcher_.live_hosts().empty();
    if (dispatcher_.is_idle() && durability_ && !is_finished_ && has_hosts) durability_->settle();
    std::vector<Assignment> orders = dispatcher_.take_orders();
    if (!dispatcher_.is_idle() || !has_hosts || std::exchange(is_finished_, true)) return orders;
    ended_at_ = session_.now();
    pb::Order finish;
    for (const size_t host : dispatcher_.live_hosts()) {
      for (uint32_t worker = 0; worker < workers(); ++worker) {
        finish.set_worker(worker);
        orders.push_back({host, pack(finish)});
      }
    }
    return orders;
  }

  [[noreturn]] void give_up() {
    session_.publish(make_figure(false));
    const std::string& error = dispatcher_.outcomes.last_error;
    throw failure(
        fmt::format("integrity.{} could not finish, since the target has served nothing for {}{}; "
                    "bring it back, or raise --stall-timeout",
                    test_, format_duration(session_.now() - dispatcher_.served_at()),
                    error.empty() ? "" : " (" + error + ")"));
  }

  std::string status() const {
    const Outcomes& seen = dispatcher_.outcomes;
    const Nanos silence = session_.now() - dispatcher_.served_at();
    std::string doing = !seen.outages.empty() ? counted(seen.outages.size(), "outage") + " so far"
                        : durability_         ? "waiting for a fault"
                                              : "";
    if (ending_at_ && durability_) doing = "checking all that was written";
    if (silence >= kSilenceWorthShowing)
      doing = fmt::format("no answer for {:.0f} s", to_seconds(silence));
    return fmt::format("integrity.{}  {}{}{} {}, {}", test_, doing, doing.empty() ? "" : "; ",
                       format_count(static_cast<double>(seen.judged)),
                       durability_ ? "acknowledged" : "tried",
                       counted(seen.violations, "violation"));
  }

  // A count of 0 is no figure unless all was checked.
  pb::Measurement make_figure(bool is_whole) const {
    const Outcomes& seen = dispatcher_.outcomes;
    pb::Measurement figure = blank_measurement(blank_group());
    if (is_whole || seen.violations > 0) figure.set_value(static_cast<double>(seen.violations));
    figure.set_ops(static_cast<double>(seen.judged));
    if (began_at_) figure.set_window_s(to_seconds(ended_at_.value_or(session_.now()) - *began_at_));
    auto& evidence = *figure.mutable_evidence();
    evidence.insert(seen.evidence.begin(), seen.evidence.end());
    evidence["unknown"] = static_cast<double>(seen.unknown);
    evidence["outages"] = static_cast<double>(seen.outages.size());
    evidence["outage_s"] =
        to_seconds(is_finished_ ? seen.longest_outage
                                : std::max<Nanos>(seen.longest_outage,
                                                  session_.now() - dispatcher_.served_at()));
    if (seen.outages.size() > 1 && began_at_) figure.add_notes(list_outages(seen, *began_at_));
    if (durability_) {
      evidence["acknowledged"] = static_cast<double>(seen.judged);
      evidence["lost"] = static_cast<double>(seen.violations);
    }
    if (only_checks_) (*figure.mutable_method())["record"] = "of an earlier run";
    for (pb::Violation violation : seen.details) {
      violation.set_file(printable(path() + "/" + violation.file()));
      *figure.add_violations() = std::move(violation);
    }
    for (const std::string& way : seen.skipped)
      figure.add_notes(way + " was skipped, since the target does not have it");
    if (const std::string cause = likely_cause(session_, test_);
        seen.violations > 0 && !cause.empty())
      figure.add_notes(printable(cause));
    return figure;
  }

  void publish(pb::Measurement figure) {
    const Outcomes& seen = dispatcher_.outcomes;
    if (!figure.has_value() && !seen.skipped.empty())
      return session_.note(
          fmt::format("integrity.{} was skipped, since the target does not have them.", test_));
    if (!figure.has_value() && !session_.is_interrupted()) {
      session_.report_error(
          failure(fmt::format("integrity.{} completed no operation; {}", test_,
                              seen.last_error.empty() ? "raise --duration" : seen.last_error)));
    }
    session_.publish(std::move(figure));
  }

  void leave_files() {
    const bool is_damaged = dispatcher_.outcomes.violations > 0;
    const bool can_be_checked = durability_ && (keeps_ || !is_damaged);
    if (can_be_checked && !only_checks_) save_kept_record(record_path(), durability_->record());
    session_.note(fmt::format(
        "The {}files are left in {}. {}'lockstep clean {} --only {}' removes them.",
        is_damaged ? "damaged " : "", path(),
        can_be_checked ? fmt::format("A run with --keep {} checks them again, and ", name_) : "",
        setup_.clients[0].target, name_));
  }

  void remove_files() {
    const HostTargets targets = live_targets(session_, setup_);
    session_.ask("removing files", queries_about<pb::RemoveScratch>(
                                       {*targets.begin()}, [&](size_t, pb::RemoveScratch& query) {
                                         query.set_name(directory());
                                       }));
  }

  Session& session_;
  Setup setup_;
  const std::string test_;
  const uint64_t key_ = random_word();
  Dispatcher dispatcher_;
  std::optional<Durability> durability_;
  std::string name_;
  bool keeps_ = false;
  bool only_checks_ = false;
  bool is_finished_ = false;
  std::optional<Instant> began_at_;
  std::optional<Instant> ending_at_;
  std::optional<Instant> ended_at_;
  Instant saved_at_;
};

}  // namespace

double integrity_bytes(const Settings& settings) {
  return static_cast<double>(settings.number("size")) *
         static_cast<double>(settings.number("threads"));
}

void check_integrity_test(Session& session, const Setup& setup, const std::string& test) {
  const HostTargets targets = live_targets(session, setup);
  const TargetSurvey survey = survey_targets(session, targets, {});
  const std::string& target = setup.clients[0].target;
  survey.require_directory();
  const Setup plain{Settings(setup.settings.options()), setup.clients};
  Scratch marker(session, plain, true);
  marker.make();
  const std::vector<size_t> blind =
      hosts_that_miss(session, live_targets(session, setup), marker.of(0));
  marker.release();
  if (!blind.empty()) {
    throw bad_input(fmt::format("{} here does not show what {} makes there; integrity needs one "
                                "target that all hosts share and may write to",
                                targets.at(blind[0]), session.hosts()[targets.begin()->first].name))
        .on_host(session.hosts()[blind[0]].name);
  }
  if (test != "durability") return;
  if (const std::string name = setup.settings.text("keep"); !name.empty()) {
    if (load_kept_record(kept_record_path(target, name))) return;
    if (hosts_that_miss(session, targets, kept_directory(name)).empty())
      throw bad_input(
          fmt::format("{}/{} is there, but this user has no record of it on this machine; check it "
                      "from where it was written, or give --keep another name",
                      target, kept_directory(name)));
  }
  constexpr double kSmallFiles = 70;
  std::vector<SpaceNeed> needs;
  needs.reserve(survey.facts.size());
  for (const auto& [host, facts] : survey.facts)
    needs.push_back({.host = host,
                     .target = targets.at(host),
                     .facts = &facts,
                     .space = {integrity_bytes(setup.settings), kSmallFiles}});
  require_space(session, needs, "--size or --threads");
}

void run_integrity_test(Session& session, const Setup& setup, const std::string& test) {
  if ((test == "locks" || test == "rename") && setup.target_kind().holds_objects)
    return session.note(fmt::format("integrity.{0} was skipped, since S3 has no {0}.", test));
  if (test == "locks" && !setup.target_kind().is_mounted)
    return session.note(
        "integrity.locks was skipped, since the agent's own NFS client has no locks; mount the "
        "export to test them.");
  if (!session.live_hosts(setup.clients.size()).empty()) IntegrityRun(session, setup, test).run();
}

}  // namespace lockstep
