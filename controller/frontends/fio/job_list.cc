#include "controller/frontends/fio/job_list.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/limits.h"
#include "common/text.h"
#include "controller/frontends/fio/option_table.h"
#include "controller/model/nearest.h"

namespace lockstep::fio {
namespace {

// As many as fio itself runs.
constexpr uint64_t kMaxClones = 4096;

void check_engine(const JobSettings& settings) {
  const std::string engine = settings.text("ioengine");
  if (engine.empty() || engines().contains(engine)) return;
  std::vector<std::string> names;
  for (const auto& [name, native] : engines()) names.push_back(name);
  const auto near = nearest(engine.substr(0, 100), names);
  std::string remedy = near ? "did you mean " + *near + "?" : "--enghelp lists those that it has";
  if (engine.starts_with("file") || engine.starts_with("dir")) remedy = "use 'lockstep meta'";
  throw settings.mistake("ioengine",
                         fmt::format("Lockstep lacks the engine {}; {}", engine, remedy));
}

class JobLister {
 public:
  explicit JobLister(const Invocation& call) : call_(call) {}

  JobList list() {
    JobSettings defaults;
    add_sections(call_.sections, defaults, {});
    for (const JobSource& file : call_.job_files) {
      if (file.path != "-") list_.files.insert(file.path);
      const bool everywhere = file.clients.size() == call_.clients.size();
      add_sections(read_job_file(file.path), defaults,
                   everywhere ? std::vector<std::string>() : file.clients);
      // The command line's are defaults for the first file alone.
      defaults = {};
    }
    for (const std::string& wanted : call_.only_sections) {
      if (std::ranges::count(section_names_, wanted) > 0) continue;
      const auto near = nearest(wanted, section_names_);
      throw bad_input(fmt::format("there is no section '{}'; {}", wanted,
                                  near ? "did you mean " + *near + "?" : "name one of the job's"));
    }
    if (list_.jobs.empty()) {
      list_.globals.check();
      throw bad_input("there is no job to run; give a job file with a [NAME] section, or --name");
    }
    std::ranges::stable_sort(list_.jobs, {}, &Job::phase);
    return std::move(list_);
  }

 private:
  // Each set of clients goes through its own jobs in order.
  struct Progress {
    size_t phase = 0;
    size_t group = 0;
    size_t clones = 0;
    std::vector<std::string> names_in_phase;
    std::set<std::string> names_before;
  };

  void add_sections(const std::vector<Section>& sections, JobSettings& defaults,
                    const std::vector<std::string>& clients) {
    bool first = true;
    for (const Section& section : sections) {
      section_names_.push_back(section.name);
      list_.files.insert(section.included.begin(), section.included.end());
      if (section.is_global()) {
        for (const Setting& setting : section.settings) {
          defaults.apply(setting);
          list_.globals.apply(setting);
        }
      } else if (call_.only_sections.empty() || call_.only_sections.contains(section.name)) {
        add_job(section, defaults, clients, std::exchange(first, false));
      }
    }
  }

  void add_job(const Section& section, const JobSettings& defaults,
               const std::vector<std::string>& clients, bool begins_file) {
    Job job{.section = section.name, .origin = section.origin, .settings = defaults};
    job.clients = clients;
    for (const Setting& setting : section.settings) {
      job.settings.apply(setting);
      job.own.apply(setting);
    }
    check_engine(job.settings);
    job.settings.check();
    clones_ += job.settings.integer_within("numjobs", 1, kMaxThreads, 1);
    if (clones_ > kMaxClones) {
      throw bad_input(fmt::format("{}: this makes more than {} jobs; lower numjobs or run fewer",
                                  job.origin, kMaxClones));
    }
    place(job, progress_[clients], begins_file);
    // A plan tells its tests apart whatever their letter case.
    const std::string name = trim(job.name()).empty() ? "job" : printable(trim(job.name()));
    job.test_name = name;
    for (size_t copy = list_.jobs.size(); !test_names_.insert(lower_case(job.test_name)).second;) {
      job.test_name = fmt::format("{}.{}", name, ++copy);
    }
    list_.jobs.push_back(std::move(job));
  }

  static void place(Job& job, Progress& progress, bool begins_file) {
    const bool walled = begins_file || job.settings.is_on("stonewall");
    if (progress.clones > 0 && (walled || job.settings.is_on("new_group"))) ++progress.group;
    const bool waits = waits_for_phase(job, progress, walled);
    if (progress.clones > 0 && waits) {
      ++progress.phase;
      progress.names_before.insert(progress.names_in_phase.begin(), progress.names_in_phase.end());
      progress.names_in_phase.clear();
    }
    job.phase = progress.phase;
    job.group = progress.group;
    job.first_clone = progress.clones + 1;
    progress.clones += job.clones();
    progress.names_in_phase.push_back(job.name());
  }

  static bool waits_for_phase(const Job& job, const Progress& progress, bool walled) {
    const std::string awaited = job.settings.text("wait_for");
    if (awaited.empty() || progress.names_before.contains(awaited)) return walled;
    if (std::ranges::count(progress.names_in_phase, awaited) == 0) {
      throw job.settings.mistake("wait_for", "no job above has that name");
    }
    if (!walled && progress.names_in_phase.size() > 1) {
      throw job.settings.mistake("wait_for",
                                 "a job can wait only for all that run before it; use stonewall");
    }
    return true;
  }

  const Invocation& call_;
  JobList list_;
  std::map<std::vector<std::string>, Progress> progress_;
  std::vector<std::string> section_names_;
  std::set<std::string> test_names_;
  uint64_t clones_ = 0;
};

}  // namespace

JobList list_jobs(const Invocation& call) { return JobLister(call).list(); }

std::string as_command(const JobList& list) {
  std::string command = "fio";
  for (const Job& job : list.jobs) {
    command += " --name=" + shell_quote(job.name());
    for (const auto& [name, value] : job.settings.listed(true)) {
      if (name != "name") command += " --" + name + (value.empty() ? "" : "=" + shell_quote(value));
    }
  }
  return command + "\n";
}

}  // namespace lockstep::fio
