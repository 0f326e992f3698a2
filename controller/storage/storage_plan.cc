#include "controller/storage/storage_plan.h"
#include <fmt/format.h>
#include <google/protobuf/util/message_differencer.h>
#include "controller/model/common_options.h"
#include "controller/search/search.h"
#include "controller/session/repeated.h"
#include "controller/storage/object_rules.h"
#include "controller/storage/run_trial.h"

namespace lockstep {
namespace {

std::unique_ptr<FileSet> make_set(const SetSource& source, const Trial& trial) {
  Setup setup{.settings = trial.settings,
              .target_label = source.target_label,
              .working_set = trial.working_set,
              .is_sized_by_cache = trial.is_size_open && trial.working_set > 0};
  const uint64_t threads = trial.settings.number("threads");
  for (size_t host = 0; host < client_count(trial.settings, source.hosts.size()); ++host) {
    const HostSpec& spec = source.hosts[host];
    setup.clients.push_back(
        {.host = host,
         .target = spec.directory.empty() ? source.target : spec.directory,
         .threads = trial.settings.given("threads") ? threads : spec.threads.value_or(threads)});
  }
  return source.make(std::move(setup));
}

// Takes a step's trials down the table of searches, and keeps the set of files that they are on.
class StepRun {
 public:
  StepRun(Session& session, SetSource& source) : session_(session), source_(source) {}

  std::unique_ptr<FileSet> checked_set(const Trial& trial) {
    std::unique_ptr<FileSet> set = make_set(source_, trial);
    set->open(session_, *source_.surveys);
    if (!set->survey().facts.empty()) set->check();
    return set;
  }

  // Through the first search from that place in the table which applies, or else test by test.
  void run_all_tests(const Trial& trial, size_t from = 0) {
    if (session_.live_hosts(client_count(trial.settings, source_.hosts.size())).empty()) return;
    const size_t place = next_search(Search::Scope::kAllTests, trial, from);
    if (place == searches().size()) return run_each_test(trial);
    const int first = session_.result().results_size();
    Figures results;
    const Trials trials = trials_with([&](const Trial& measured) {
      const int before = session_.result().results_size();
      run_all_tests(measured, place + 1);
      return Figures(session_.result().results().begin() + before,
                     session_.result().results().end());
    });
    // The figures were published as they came, and the search has since added to them.
    const auto revise = [&] {
      for (int i = 0; std::cmp_less(i, results.size()); ++i) {
        if (first + i == session_.result().results_size()) {
          session_.publish(results[i]);
        } else if (!google::protobuf::util::MessageDifferencer::Equals(
                       results[i], session_.result().results(first + i))) {
          session_.revise(first + i, results[i]);
        }
      }
    };
    try {
      searches()[place].steer(trial, trials, results);
    } catch (...) {
      revise();
      throw;
    }
    revise();
  }

  void release() {
    if (const std::unique_ptr<FileSet> set = std::move(set_)) set->release();
  }

 private:
  static size_t next_search(Search::Scope scope, const Trial& trial, size_t from) {
    const auto applies = [&](const Search& search) {
      return search.scope == scope && search.applies(trial);
    };
    return std::find_if(searches().begin() + static_cast<ptrdiff_t>(from), searches().end(),
                        applies) -
           searches().begin();
  }

  bool has_set_for(const Trial& trial) const {
    return set_ && set_trial_->settings == trial.settings &&
           set_trial_->working_set == trial.working_set;
  }

  FileSet& set_for(const Trial& trial) {
    if (has_set_for(trial)) return *set_;
    release();
    set_ = make_set(source_, set_trial_.emplace(trial));
    set_->open(session_, *source_.surveys);
    return *set_;
  }

  Trials trials_with(const std::function<Figures(const Trial&)>& run_measured) {
    return {.run =
                [this, run_measured](const Trial& trial) {
                  return trial.role == Role::kMeasured ? run_measured(trial)
                                                       : run_trial(set_for(trial), trial);
                },
            .inspect =
                [this](const Trial& trial) {
                  return has_set_for(trial) ? set_->facts() : checked_set(trial)->facts();
                },
            .note = [this](const std::string& text) { session_.note_on_figures(text); },
            .result = [this]() -> const pb::Result& { return session_.result(); },
            .outgrow = [this](const Trial& trial) { return outgrow(set_for(trial)); },
            .bare_network = [this](bool to_server) { return bare_network(to_server); }};
  }

  std::optional<double> bare_network(bool to_server) {
    const size_t last = session_.hosts().size() - 1;
    if (!session_.hosts()[last].observes || !session_.part().bare_network) return std::nullopt;
    const Figures figures = session_.rehearse(session_.part().bare_network(to_server),
                                              {session_.live_hosts().at(0), last}, "trying");
    return figures.empty() || figures[0].value() == 0 ? std::nullopt
                                                      : std::optional(figures[0].value());
  }

  std::optional<OutgrownCache> outgrow(const FileSet& set) {
    // Load beside another test need not be cold.
    if (!set.hides_a_cache() || set.survey().foreign_bytes || session_.is_muted())
      return std::nullopt;
    std::shared_ptr<Ballast>& ballast = Ballast::of(session_, set.setup().target_label);
    if (!ballast) {
      ballast = std::make_shared<Ballast>(session_, set.setup(), set.survey(),
                                          set.is_size_open() ? 0 : set.facts().space_bytes);
    }
    return ballast->outgrow();
  }

  void run_each_test(const Trial& all) {
    uint64_t round = 0;
    publish_repeated(session_, all.settings, [&](const Emit& emit) {
      if (round++ > 0 && set_ && !set_->serves_repeats()) release();
      const bool repeats = round < all.settings.number("repeat") && set_for(all).serves_repeats();
      for (size_t i = 0; i < all.tests.size(); ++i) {
        Trial trial = all;
        trial.tests = {all.tests[i]};
        if (i + 1 < all.tests.size() || repeats)
          trial.next_test = all.tests[(i + 1) % all.tests.size()];
        warm_up(trial);
        std::ranges::for_each(run_one_test(trial), emit);
        if (!has_set_for(trial)) continue;
        if (const std::optional<Trial> more = set_->follow_up(trial))
          std::ranges::for_each(run_trial(*set_, *more), emit);
      }
    });
  }

  void warm_up(const Trial& trial) {
    Trial lead_in = trial.probe(trial.test(), "warming up");
    lead_in.role = Role::kUnmeasured;
    lead_in.duration = trial.settings.duration("warmup");
    FileSet& set = set_for(trial);
    if (lead_in.duration > 0ns && is_rate_unit(set.planned(trial.test()).unit))
      run_trial(set, lead_in);
  }

  Figures run_one_test(const Trial& trial, size_t from = 0) {
    const size_t place = next_search(Search::Scope::kOneTest, trial, from);
    if (place == searches().size()) return run_trial(set_for(trial), trial);
    Figures results;
    searches()[place].steer(trial, trials_with([&](const Trial& measured) {
                              return run_one_test(measured, place + 1);
                            }),
                            results);
    return results;
  }

  Session& session_;
  SetSource& source_;
  // The set, and a trial with the settings that it was made from.
  std::unique_ptr<FileSet> set_;
  std::optional<Trial> set_trial_;
};

// Whether the user asked only what the target gives, and said nothing of how to load it.
bool leaves_load_open(const Settings& settings) {
  const auto sets_load = [&](const Option& option) {
    return (option.sets_load || option.param != Option::Param::kNever) &&
           settings.is_on(option.name);
  };
  const auto streams = [](const std::string& test) { return test == "write" || test == "read"; };
  return std::ranges::none_of(settings.options(), sets_load) &&
         std::ranges::all_of(settings.values("tests"), streams);
}

Settings with_defaults_of(const TargetKind& kind, Settings settings) {
  if (kind.usual_depth > 1 && settings.defines("depth") && !settings.given("depth") &&
      (kind.holds_objects ? !settings.given("files-per-worker") : leaves_load_open(settings)))
    settings.set("depth", std::to_string(kind.usual_depth));
  if (kind.holds_objects && settings.defines("block") && !settings.given("block"))
    settings.set("block", std::to_string(kUsualPartBytes));
  return settings;
}

}  // namespace

Step storage_step(const std::shared_ptr<SetSource>& source, const Settings& point) {
  const bool holds_objects = kind_of(source->target).holds_objects;
  Trial asked{.settings = with_defaults_of(kind_of(source->target), point)};
  const std::unique_ptr<FileSet> set = make_set(*source, asked);
  asked.tests = set->tests();
  asked.is_size_open = set->is_size_open();
  Step step{.params = set->params(),
            .space_bytes = set->facts().space_bytes,
            .lasting_files = set->lasting_files()};
  for (const std::string& test : asked.tests) step.tests.push_back(set->planned(test));
  for (size_t i = 0; holds_objects && i < asked.tests.size(); ++i)
    step.bill.add(set->bill(asked.tests[i]));
  // The data that a first read needs is written off the clock.
  if (holds_objects && asked.tests[0] != "write" && !point.is_on("existing"))
    step.bill.add(set->bill("write"));
  step.bill.is_open_ended |= set->facts().longest > 0ns;
  Trial checked = asked;
  const Trials before_the_run{
      .inspect = [&](const Trial& trial) { return make_set(*source, trial)->facts(); }};
  for (const Search& search : searches()) {
    if (search.foresee != nullptr && search.applies(asked))
      search.foresee(checked, before_the_run, step);
  }
  step.bill.is_open_ended |=
      step.searches_for_space || point.is_on("latency-limit") || point.is_on("why");
  // Steps are copied, and there may be a hundred thousand.
  const auto own = std::make_shared<const Trial>(std::move(asked));
  step.preflight = [source, own, size = checked.working_set](Session& session) {
    Trial least = *own;
    least.working_set = size;
    StepRun(session, *source).checked_set(least);
  };
  step.run = [source, own](Session& session) {
    StepRun run(session, *source);
    run.run_all_tests(*own);
    run.release();
  };
  return step;
}

Plan storage_plan(const MakeSet& make, const Settings& settings,
                  const std::vector<std::string>& targets, const std::vector<HostSpec>& hosts) {
  Plan plan;
  std::vector<std::string> impossible;
  for (const std::string& target : targets) {
    const auto source = std::make_shared<SetSource>(
        SetSource{make, target, targets.size() > 1 ? target : "", hosts});
    for (const Settings& point : settings.sweep()) {
      // Too few hosts are a mistake in the whole command.
      client_count(point, hosts.size());
      try {
        plan.push_back(storage_step(source, point));
      } catch (const Error& error) {
        impossible.emplace_back(error.what());
      }
    }
    if (plan.empty()) continue;
    plan.back().run = [source, run = plan.back().run](Session& session) {
      run(session);
      if (const auto ballast = std::move(Ballast::of(session, source->target_label)))
        ballast->release();
    };
  }
  if (plan.empty()) throw bad_input(impossible.at(0));
  if (impossible.empty()) return plan;
  const std::string note = fmt::format("Left out {} of the sweep. The first: {}.",
                                       counted(impossible.size(), "point"), impossible[0]);
  plan[0].run = [note, run = plan[0].run](Session& session) {
    session.note(note);
    run(session);
  };
  return plan;
}

}  // namespace lockstep
