#include "controller/run/public_parts.h"

#include <algorithm>
#include <map>
#include <set>

#include "common/text.h"
#include "controller/families/table.h"

namespace lockstep {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

std::set<std::string> set_of_words(std::string_view words) {
  const std::vector<std::string> each = split_words(words);
  return {each.begin(), each.end()};
}

bool is_public_field(const FieldDescriptor& field) {
  static const std::map<std::string, std::set<std::string>> kFields = {
      {"Result", set_of_words("format status version run_id started elapsed_s verdict")},
      {"HostInfo", set_of_words("took_part observes version")},
      {"Verdict", set_of_words("passed margin source verdict")},
      {"Measurement",
       set_of_words("test unit value value_error headline rates ops_per_s latency_ns start_skew_ns "
                    "clock_error_ns bytes ops window_s working_set evidence timeline "
                    "latency_histogram repeats curve theoretical offered marks series source "
                    "levels cached_share limit violations plan_test first_byte_ns endpoints")},
      {"EndpointFigure", set_of_words("value requests latency_ns first_byte_ns")},
      {"Violation", set_of_words("kind offset written seen detail")},
      // A limit's words hold numbers and Lockstep's own options, and never a name.
      {"Limit", set_of_words("code text remedy trials best others path")},
      {"LimitTrial", set_of_words("change value kept")},
      {"BestOptions", set_of_words("options value")},
      {"PathPart", set_of_words("part busy_share")},
      {"HostFigure",
       set_of_words("value latency_ns evidence timeline workers theoretical devices")},
      {"PairFigure", set_of_words("value latency_ns evidence")},
      {"DeviceFigure", set_of_words("index name value evidence")},
      {"WorkerFigure", set_of_words("bytes ops seconds cpu_seconds latency_ns latency_histogram "
                                    "evidence steps operations latencies")},
      {"WorkerLog", set_of_words("end_s ops bytes mean_ns max_ns offsets histograms")},
      // Counters are named in Lockstep's code, never after a host or a device.
      {"EvidenceEntry", set_of_words("key value")},
      {"Series", set_of_words("interval_s step_s end_s bytes_per_s ops_per_s least_rate most_rate "
                              "p50_ns p99_ns max_ns survivors_from_s")},
      {"Bounds", set_of_words("low high")},
      {"Level", set_of_words("from_s to_s value")},
      {"Rates", set_of_words("together overall summed")},
      {"Latency", set_of_words("min mean stddev p50 p90 p99 p999 p9999 max")},
      {"Timeline", set_of_words("step_s values last_start_s wall_s")},
      {"Distribution", set_of_words("values_ns counts")},
      {"Repeats", set_of_words("values spread ci_low ci_high")},
      {"Curve", set_of_words("x_name x_unit y_name y_unit x y")}};
  const auto listed = kFields.find(std::string(field.containing_type()->name()));
  return listed != kFields.end() && listed->second.contains(std::string(field.name()));
}

void keep_public_fields(Message& message) {
  const auto& reflection = *message.GetReflection();
  std::vector<const FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const FieldDescriptor* field : fields) {
    if (!is_public_field(*field)) {
      reflection.ClearField(&message, field);
    } else if (field->cpp_type() != FieldDescriptor::CPPTYPE_MESSAGE) {
      continue;
    } else if (!field->is_repeated()) {
      keep_public_fields(*reflection.MutableMessage(&message, field));
    } else {
      for (int place = 0; place < reflection.FieldSize(message, field); ++place)
        keep_public_fields(*reflection.MutableRepeatedMessage(&message, field, place));
    }
  }
}

}  // namespace

void copy_public_fields(const Message& from, Message& to) {
  to.CopyFrom(from);
  keep_public_fields(to);
  to.DiscardUnknownFields();
}

bool is_public_fact(const std::string& name) {
  static const std::set<std::string> kFacts = set_of_words(
      "cpu.architecture cpu.count cpu.model memory.total nfs.nconnect nfs.rsize nfs.version "
      "nfs.wsize nic.mtu nic.speed_mbit numa.nodes target.file_system");
  return kFacts.contains(name);
}

bool is_public_method(const std::string& name) {
  static const std::set<std::string> kMethods = set_of_words(
      "cached clock huge_pages icmp_socket latency margin nfs_client nfsd_threads observed_copies "
      "observed_disks "
      "payload peak_assumes placement rdma_link rdma_mtu rdma_partition read_back read_by readers "
      "record "
      "receive "
      "receive_offload "
      "registered_buffers registered_file seed send send_offload stores threads vector_target "
      "vectors wait write_behind");
  return kMethods.contains(name);
}

bool is_public_setting(const std::string& family, const std::string& name) {
  // Params that are no option, and options whose text has a grammar that was checked.
  static const std::set<std::string> kChecked = set_of_words(
      "block cache case company engine file-size latency-limit mix nice offset offset-step settled "
      "size skew skip vector write-block");
  if (kChecked.contains(name)) return true;
  const auto known = std::ranges::find(families(), family, &Family::name);
  if (known == families().end()) return false;
  const auto option = std::ranges::find(known->options, name, &Option::name);
  return option != known->options.end() && option->kind != Option::Kind::kText;
}

bool is_public_test_name(const std::string& name) {
  static const std::set<std::string> kNames = set_of_words(
      "all-to-all busy compiler cosmoflow eda idle incast ior-easy ior-hard log mdtest-easy "
      "agreement all-clients metadata one-client small throughput mdtest-hard pages probes "
      "resnet50 training unet3d");
  return kNames.contains(name);
}

}  // namespace lockstep
