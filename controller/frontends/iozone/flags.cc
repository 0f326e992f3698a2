#include "controller/frontends/iozone/flags.h"

#include <fmt/format.h>
#include <sys/utsname.h>

#include <algorithm>

#include "common/error.h"
#include "common/limits.h"
#include "common/text.h"
#include "controller/frontends/iozone/client_file.h"
#include "controller/frontends/iozone/operands.h"

namespace lockstep::iozone {
namespace {

using Apply = decltype(Flag::apply);
using Operand = const std::string&;

constexpr uint64_t kLargeNumber = 1'000'000'000;

void echo_number(Request& request, std::string_view format, uint64_t number) {
  if (!format.empty()) request.echoes.push_back(fmt::format(fmt::runtime(format), number));
}

Apply set_number(uint64_t Request::* field, uint64_t least, uint64_t most,
                 std::string_view echo = {}) {
  return [=](Request& request, Operand text) {
    request.*field = parse_between(text, least, most);
    echo_number(request, echo, request.*field);
  };
}

// Zero keeps the default.
Apply set_size(uint64_t Request::* field, std::string_view echo) {
  return [=](Request& request, Operand text) {
    if (const uint64_t kib = parse_kib(text, request.warnings); kib > 0) request.*field = kib;
    echo_number(request, echo, request.*field);
  };
}

Apply add_size(std::vector<uint64_t> Request::* list, uint64_t for_zero, std::string_view echo) {
  return [=](Request& request, Operand text) {
    const uint64_t kib = parse_kib(text, request.warnings);
    (request.*list).push_back(kib > 0 ? kib : for_zero);
    echo_number(request, echo, (request.*list).back());
  };
}

Apply set_text(std::string Request::* field) {
  return [=](Request& request, Operand text) { request.*field = text; };
}

void add_tests(Request& request, Operand text) {
  for (const std::string& test : split(text, ',')) request.tests.insert(parse_between(test, 0, 12));
}

void add_worker_count(Request& request, Operand text) {
  const uint64_t count = parse_between(text, 0, kMaxThreads);
  request.worker_counts.push_back(count == 0 ? 8 : count);
}

void set_think_time(Request& request, Operand text) { request.think = parse_duration(text + "ms"); }

void echo_machine(Request& request, Operand) {
  utsname name{};
  checked(::uname(&name), "name this machine");
  request.echoes.push_back(fmt::format("Machine = {} {} {} {} {}", name.sysname, name.nodename,
                                       name.release, name.version, name.machine));
}

void check_pattern_byte(Request& request, Operand text) {
  parse_between(text, 0, UINT32_MAX);
  request.warnings.emplace_back(
      "-V checks every byte, but of incompressible data, not of one value");
}

const std::vector<Flag>& flag_table() {
  using R = Request;
  // clang-format off
  static const std::vector<Flag> kFlags = {
    {"a", "", "sweep file and record sizes", "Auto Mode"},
    {"A", "", "like -az -i 0 -i 1, with a six-column table", "Auto Mode 2. This option is obsolete. Use -az -i0 -i1"},
    {"z", "", "keep small records for large files", "Cross over of record size disabled."},
    {"s", "SIZE", "file size, for each worker; repeatable", "", add_size(&R::file_sizes, 512, "File size set to {} kB")},
    {"r", "SIZE", "record size; repeatable", "", add_size(&R::record_sizes, 4, "Record Size {} kB")},
    {"n", "SIZE", "smallest file of the sweep", "", set_size(&R::min_file, "Using minimum file size of {} kilobytes.")},
    {"g", "SIZE", "largest file of the sweep", "", set_size(&R::max_file, "Using maximum file size of {} kilobytes.")},
    {"y", "SIZE", "smallest record of the sweep", "", set_size(&R::min_record, "Using Minimum Record Size {} kB")},
    {"q", "SIZE", "largest record of the sweep", "", set_size(&R::max_record, "Using Maximum Record Size {} kB")},
    {"+x", "N", "the sweep's multiplier", "", set_number(&R::multiplier, 2, 1024)},
    {"i", "N", "run test N, from 0 to 12; repeatable", "", add_tests},
    {"E", "", "add the pwrite and pread columns"},
    {"+n", "", "skip second passes", "No retest option selected"},
    {"j", "N", "stride, in records", "", set_number(&R::stride, 1, kLargeNumber)},
    {"f", "FILE", "the test file", "", [](R& r, Operand path) { r.files = {path}; }},
    {"F", "FILE...", "a file for each worker", "", [](R& r, Operand path) { r.files.push_back(path); }},
    {"+R", "LIST", "read the workers' file names from LIST", "", [](R& r, Operand path) { r.files = read_name_list(path); }},
    {"w", "", "keep the files", "Setting no_unlink"},
    {"+N", "", "don't empty a kept file before writing it", "Not truncating files before writing"},
    {"+E", "", "read an existing file, and leave it", "Using an existing file"},
    {"U", "DIR", "remount DIR before each pass", "", set_text(&R::mount_point)},
    {"c", "", "time the close", "Include close in write timing"},
    {"e", "", "time the flush", "Include fsync in write timing"},
    {"o", "", "open with O_SYNC", "SYNC Mode."},
    {"+r", "", "open with O_RSYNC and O_SYNC", "Read & Write sync mode active."},
    {"+D", "", "open with O_DSYNC", "O_DSYNC mode enabled."},
    {"I", "", "direct I/O", "O_DIRECT feature enabled"},
    {"W", "", "lock the whole file", "File locking enabled."},
    {"+l", "", "lock each record", "Record locking enabled."},
    {"B", "", "use mmap", "Using mmap files"},
    {"D", "", "use mmap, with MS_ASYNC after each record", "Using msync(MS_ASYNC) on mmap files"},
    {"G", "", "use mmap, with MS_SYNC after each record", "Using msync(MS_SYNC) on mmap files"},
    {"H", "N", "POSIX AIO, N deep", "", set_number(&R::depth, 1, kMaxDepth, "POSIX Async I/O (no bcopy). Depth {}")},
    {"k", "N", "the same", "", set_number(&R::depth, 1, kMaxDepth, "POSIX Async I/O (no bcopy). Depth {}")},
    {"+d", "", "check every byte that is read", "Diagnostic mode enabled."},
    {"V", "N", "the same", "Verify Mode.", check_pattern_byte},
    {"+w", "PERCENT", "pages that can be deduplicated", "", set_number(&R::duplicate_percent, 0, 100, "Dedup activated {} percent.")},
    {"+y", "PERCENT", "of those, equal within and across files", "", set_number(&R::duplicate_everywhere_percent, 0, 100, "Dedupe within & across {} percent.")},
    {"+C", "PERCENT", "of those, equal only within a file", "", set_number(&R::duplicate_in_file_percent, 0, 100, "Dedupe within {} percent.")},
    {"K", "", "disturb readahead every 100 records"},
    {"J", "MS", "think before each operation, off the clock", "", set_think_time},
    {"+J", "", "leave the think time on the clock"},
    {"+O", "N", "at most N operations a second for each worker", "", set_number(&R::ops_per_s, 1, kLargeNumber)},
    {"+q", "SECONDS", "pause after each pass", "", set_number(&R::pause_s, 0, 86400, "Delay {} seconds between tests enabled.")},
    {"p", "", "drop the buffer from the CPU's caches before each operation", "Purge Mode On"},
    {"P", "N", "bind workers to CPUs, from CPU N", "", set_number(&R::first_cpu, 0, 65535, "Binding to processors from {}")},
    {"S", "SIZE", "the CPU cache size to print", "", set_size(&R::cache_kib, "")},
    {"L", "BYTES", "the cache line size to print", "", set_number(&R::cache_line_bytes, 1, kLargeNumber)},
    {"t", "N", "throughput mode with N workers; repeatable", "", add_worker_count},
    {"l", "N", "throughput mode, from N workers", "", set_number(&R::fewest_workers, 1, kMaxThreads)},
    {"u", "N", "throughput mode, up to N workers", "", set_number(&R::most_workers, 1, kMaxThreads)},
    {"T", "", "call the workers threads"},
    {"x", "", "no stonewall", "Stonewall disabled"},
    {"C", "", "a line for each worker"},
    {"+k", "", "-s is the total, split among the workers", "Aggregate mode enabled"},
    {"+p", "PERCENT", "test 8: the share of workers that read", "", set_number(&R::reader_percent, 0, 100, "Percent read in mix test is {}")},
    {"+K", "N", "test 8: the first N workers read", "", set_number(&R::readers, 0, kMaxThreads)},
    {"+B", "", "test 8: sequential access", "Sequential Mixed workload."},
    {"+m", "FILE", "the cluster's client file; agents start through $RSH", "Network distribution mode enabled.", set_text(&R::client_file)},
    {"+h", "NAME", "the controller's name, only printed: no client connects back", "", [](R& r, Operand name) { r.echoes.push_back("Hostname = " + name); }},
    {"O", "", "report operations a second", "OPS Mode. Output is in operations per second."},
    {"N", "", "report microseconds an operation", "Microseconds/op Mode. Output is in microseconds per operation."},
    {"R", "", "add the spreadsheet-style report", "Excel chart generation enabled"},
    {"b", "FILE", "write that report as a sheet, or as a workbook with charts for *.xlsx", "", set_text(&R::sheet)},
    {"+u", "", "report CPU use", "CPU utilization Resolution = 0.000 seconds.", [](R& r, Operand) { r.echoes.emplace_back("CPU utilization Excel chart enabled"); }},
    {"Q", "", "write each operation's latency to *.dat files", "Offset/latency files enabled."},
    {"+z", "", "write latency histograms to Iozone_histogram.txt", "Latency histogram logging enabled."},
    {"M", "", "print this machine's name and kernel", "", echo_machine},
    {"h", "", "this help"},
    {"v", "", "the version"},
  };
  // clang-format on
  return kFlags;
}

}  // namespace

const Flag* find_flag(std::string_view name) {
  const auto flag = std::ranges::find(flag_table(), name, &Flag::name);
  return flag == flag_table().end() ? nullptr : &*flag;
}

std::string refusal_of(std::string_view name) {
  static const std::map<std::string_view, std::string_view> kRefused = {
      {"m", "rotating buffers"},
      {"d", "a delay between workers' starts"},
      {"Z", "write() mixed with mmap"},
      {"X", "replaying writes"},
      {"Y", "replaying reads"},
      {"+b", "bursts"},
      {"+L", "a shared, locked file"},
      {"+V", "a shared file"},
      {"+F", "truncating in test 8"},
      {"+A", "madvise"},
      {"+a", "compressible data"},
      {"+Q", "a dedup granule"},
      {"+M", "compressible duplicates"},
      {"+e", "holes"},
      {"+S", "a dedup seed"},
      {"+W", "an offset to worker ids"},
      {"+X", "a fixed data pattern"},
      {"+Z", "a fixed data pattern"},
      {"+T", "timestamp logs"},
      {"+t", "the network test, which is 'lockstep net'"},
      {"+H", "a time server"},
      {"+P", "a time server's port"},
      {"+U", "Windows unbuffered I/O"},
      {"+c", "IOzone's own client mode"},
      {"+i", "IOzone's own client port"},
      {"+s", "IOzone's silent client"},
  };
  const auto refused = kRefused.find(name);
  if (refused == kRefused.end()) {
    return fmt::format("-{} is not an IOzone flag; see 'iozone -h'", printable(name));
  }
  return fmt::format("-{} ({}) is not supported; drop it", name, refused->second);
}

std::string flag_help() {
  std::string text =
      "Usage: iozone FLAGS, or lockstep iozone FLAGS\n"
      "A SIZE is in KiB, or ends in k, m, g or t.\n\n";
  for (const Flag& flag : flag_table()) {
    text += fmt::format("  {:<14}{}\n", fmt::format("-{} {}", flag.name, flag.operand), flag.help);
  }
  return text +
         "\n  --json FILE, --html FILE, --csv FILE, --xlsx FILE: Lockstep's own reports\n"
         "  --save-plan FILE, --dry-run: a plan for 'lockstep run'; list the passes and run "
         "nothing\n"
         "  --server ADDRESS: run on a service; with --key, --insecure, --hosts, --label, --title, "
         "--detach\n";
}

}  // namespace lockstep::iozone
