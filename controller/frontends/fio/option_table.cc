#include "controller/frontends/fio/option_table.h"

#include <fmt/format.h>

#include <array>
#include <map>

#include "common/error.h"
#include "common/text.h"

namespace lockstep::fio {
namespace {

using Fate = JobOption::Fate;
using Type = JobOption::Type;

// Options with one fate. Spaces part them, and | joins an option's aliases.
struct TableRow {
  Fate fate;
  Type type;
  const char* options;
  const char* reason = "";
  const char* idle_values = "";
};

constexpr TableRow kTableRows[] = {
    {Fate::kHonoured, Type::kSwitch,
     "time_based unique_filename create_on_open create_only allow_file_create "
     "pre_read unlink unlink_each_loop direct buffered randrepeat allrandrepeat overwrite "
     "end_fsync end_syncfs fsync_on_close norandommap zero_buffers refill_buffers scramble_buffers "
     "invalidate file_append "
     "sqthread_poll hipri fill_device|fill_fs exitall stonewall|wait_for_previous new_group "
     "do_verify "
     "verify_only group_reporting stats per_job_logs log_offset log_unix_epoch "
     "clat_percentiles lat_percentiles disk_util replay_no_stall"},
    {Fate::kHonoured, Type::kInteger,
     "kb_base loops numjobs nrfiles|nr_files openfiles zonesize zonerange zoneskip randseed "
     "offset_align number_ios fsync fdatasync rwmixread rwmixwrite buffer_compress_percentage "
     "dedupe_percentage iodepth iodepth_low iodepth_batch_complete_min|iodepth_batch_complete "
     "thinktime_blocks prio prioclass rate_cycle log_avg_msec log_hist_msec "
     "log_hist_coarseness bwavgtime iopsavgtime significant_figures"},
    {Fate::kHonoured, Type::kTime,
     "runtime|timeout ramp_time thinktime steadystate_duration|ss_dur "
     "steadystate_ramp_time|ss_ramp steadystate_check_interval|ss_interval"},
    {Fate::kHonoured, Type::kText,
     "name description wait_for startdelay directory filename filename_format file_service_type "
     "zonemode rw|readwrite unified_rw_reporting fallocate fadvise_hint "
     "offset|fileoffset offset_increment random_distribution percentage_random random_generator "
     "bs|blocksize bsrange|blocksize_range bssplit ba|blockalign buffer_pattern sync size "
     "io_size|io_limit filesize ioengine rate rate_iops rate_process cpus_allowed "
     "cpus_allowed_policy numa_cpu_nodes verify verify_pattern percentile_list "
     "io_submit_mode numa_mem_policy nice opendir steadystate|ss rate_min|ratemin rate_iops_min "
     "max_latency cpumask read_iolog"},
    {Fate::kHonoured, Type::kOptionalText,
     "write_bw_log write_iops_log write_lat_log write_hist_log log_max_value|log_window_value"},

    {Fate::kAccepted, Type::kSwitch, "thread", "workers are always threads"},
    {Fate::kAccepted, Type::kSwitch, "read_iolog_chunked", "an iolog is always streamed"},
    {Fate::kAccepted, Type::kSwitch, "create_serialize", "files are made before the clock starts"},
    {Fate::kAccepted, Type::kSwitch, "fixedbufs registerfiles",
     "io_uring always has both, and the storage gets the same requests"},
    {Fate::kAccepted, Type::kText, "clocksource gtod_cpu",
     "the cheapest true clock is always used"},
    {Fate::kAccepted, Type::kSwitch,
     "gtod_reduce disable_lat disable_clat disable_slat disable_bw_measurement|disable_bw",
     "the clock is read once an operation in any case, so all is still reported"},
    {Fate::kAccepted, Type::kSwitch, "slat_percentiles", "submission is not timed by itself"},
    {Fate::kAccepted, Type::kSwitch, "allow_mounted_write",
     "it lifts a guard that stays: a mounted device is never written to"},
    {Fate::kAccepted, Type::kText, "verify_async verify_async_cpus",
     "the same blocks are read back, and each worker checks its own"},
    {Fate::kAccepted, Type::kInteger, "buffer_compress_chunk",
     "the same share of the data compresses, spread over every 4 KiB"},
    {Fate::kAccepted, Type::kInteger,
     "iodepth_batch|iodepth_batch_submit iodepth_batch_complete_max",
     "the depth is the same: all that is ready is submitted and reaped at once"},
    {Fate::kAccepted, Type::kSwitch, "userspace_reap nonvectored",
     "the storage gets the same requests"},
    {Fate::kAccepted, Type::kText, "filetype", "each file is examined, off the clock"},
    {Fate::kAccepted, Type::kSwitch, "softrandommap", "random order needs no map"},
    {Fate::kAccepted, Type::kText, "continue_on_error ignore_error",
     "an I/O error always ends the run, with no figure"},
    {Fate::kAccepted, Type::kSwitch, "exitall_on_error error_dump verify_fatal verify_dump",
     "any error ends the run, and says where and what it was"},
    {Fate::kAccepted, Type::kInteger, "verify_interval verify_offset",
     "every byte is checked, with no headers"},
    {Fate::kAccepted, Type::kSwitch, "verify_state_save", "checking needs no state file"},
    {Fate::kAccepted, Type::kInteger, "log_entries log_compression hugepage-size threads",
     "it tunes a part of fio that has no counterpart"},

    {Fate::kRefused, Type::kText, "exec_prerun exec_postrun",
     "a job never runs commands on the hosts; run them before or after"},
    {Fate::kRefused, Type::kText,
     "ioscheduler cgroup cgroup_weight cgroup_nodelete uid gid lockmem "
     "priohint log_compression_cpus sqthread_poll_cpu",
     "a job does not change its host's settings; set it where the agent starts", "0"},
    {Fate::kRefused, Type::kSwitch, "create_fsync", "new files are always flushed; drop it", "1"},
    {Fate::kRefused, Type::kText, "rw_sequencer", "use 'lockstep disk --tests recrewrite'",
     "sequential"},
    {Fate::kRefused, Type::kText, "ramp_size",
     "all hosts start their clocks together, so give ramp_time", "0"},
    {Fate::kRefused, Type::kText, "unit_base", "rates are shown in bytes; drop it", "0 8"},
    {Fate::kRefused, Type::kText, "lockfile", "use 'lockstep disk --lock'", "none"},
    {Fate::kRefused, Type::kText, "latency_target latency_window latency_percentile latency_run",
     "use 'lockstep disk --latency-limit'", "0"},
    {Fate::kRefused, Type::kText, "flow flow_id flow_sleep flow_watermark",
     "jobs cannot pace each other; give each a rate", "0"},
    {Fate::kRefused, Type::kText,
     "write_iolog replay_redirect replay_scale "
     "replay_align replay_time_scale replay_skip merge_blktrace_file merge_blktrace_scalars "
     "merge_blktrace_iters",
     "an iolog is replayed as it is, and none is written; drop it, or use 'lockstep record'"},
    {Fate::kRefused, Type::kText,
     "trim_percentage trim_verify_zero trim_backlog trim_backlog_batch zonecapacity "
     "read_beyond_wp max_open_zones job_max_open_zones ignore_zone_limits zone_reset_threshold "
     "zone_reset_frequency",
     "zoned devices, and trims among writes, are not driven; use fio itself", "0"},
    {Fate::kRefused, Type::kText,
     "verify_backlog verify_backlog_batch experimental_verify "
     "verify_state_load",
     "writes are read back after the last pass; drop it", "0"},
    {Fate::kRefused, Type::kText, "mem|iomem iomem_align|mem_align",
     "buffers are private, page-aligned and local; drop it", "malloc mmap shm 0 512 4096 4k 4K"},
    {Fate::kRefused, Type::kSwitch,
     "nowait uncached atomic thp bs_unaligned|blocksize_unaligned bs_is_seq_rand "
     "serialize_overlap rate_ignore_thinktime dedupe_global log_prio log_store_compressed "
     "log_alternate_epoch block_error_percentiles",
     "Lockstep has nothing like it; drop it, or use fio itself", "0"},
    {Fate::kRefused, Type::kText,
     "hipri_percentage force_async cmdprio cmdprio_percentage cmdprio_class cmdprio_bssplit "
     "write_barrier sync_file_range write_hint thinktime_spin thinktime_iotime "
     "thinktime_blocks_type dedupe_mode dedupe_working_set_percentage exit_what profile "
     "log_alternate_epoch_clock_id",
     "Lockstep has nothing like it; drop it, or use fio itself", "0 none complete repeat group"},
    {Fate::kRefused, Type::kText,
     "hostname port protocol|proto listen verb pool clientname clustername rbdname conf image "
     "cmd_type cpuload",
     "it belongs to an engine that Lockstep lacks; use fio itself"},
};

std::string describe(const JobOption& option) {
  constexpr std::array kFates = {"honoured", "accepted", "refused"};
  return fmt::format("{:<32}{}{}{}\n", join(option.names, ", ") + " ",
                     kFates.at(static_cast<size_t>(option.fate)), option.reason.empty() ? "" : ": ",
                     option.reason);
}

const std::vector<JobOption>& job_options() {
  static const std::vector<JobOption> kOptions = [] {
    std::vector<JobOption> options;
    for (const TableRow& row : kTableRows) {
      for (const std::string& names : split_words(row.options)) {
        options.push_back(
            {split(names, '|'), row.fate, row.type, row.reason, split_words(row.idle_values)});
      }
    }
    return options;
  }();
  return kOptions;
}

}  // namespace

const JobOption* find_job_option(std::string_view name) {
  static const auto kByName = [] {
    std::map<std::string, const JobOption*, std::less<>> by_name;
    for (const JobOption& option : job_options()) {
      for (const std::string& alias : option.names) by_name[alias] = &option;
    }
    return by_name;
  }();
  const auto found = kByName.find(name);
  return found == kByName.end() ? nullptr : found->second;
}

std::vector<std::string> job_option_names() {
  std::vector<std::string> names;
  for (const JobOption& option : job_options()) {
    names.insert(names.end(), option.names.begin(), option.names.end());
  }
  return names;
}

const std::map<std::string, std::string>& engines() {
  static const std::map<std::string, std::string> kEngines = {
      {"psync", "psync"},    {"sync", "sync"},         {"vsync", "vector"}, {"pvsync", "vector"},
      {"pvsync2", "vector"}, {"libaio", "libaio"},     {"aio", "libaio"},   {"io_uring", "uring"},
      {"mmap", "mmap"},      {"posixaio", "posixaio"}, {"null", "null"},    {"falloc", "allocate"}};
  return kEngines;
}

std::string describe_engines() {
  std::string text = "Available IO engines:\n";
  for (const auto& [name, native] : engines()) text += "\t" + name + "\n";
  return text;
}

std::string describe_job_options(const std::string& name) {
  if (const JobOption* option = find_job_option(name)) return describe(*option);
  if (name != "all") throw bad_input(fmt::format("there is no option '{}'; see --cmdhelp", name));
  std::string text;
  for (const JobOption& option : job_options()) text += describe(option);
  return text;
}

}  // namespace lockstep::fio
