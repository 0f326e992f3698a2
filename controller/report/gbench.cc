#include <cmath>

#include "controller/report/exact.h"
#include "controller/report/formats.h"
#include "controller/store/json.h"

namespace lockstep {
namespace {

using GbenchFields = google::protobuf::Map<std::string, google::protobuf::Value>;

// The time for one operation, all workers together; where operations are not counted, for one unit.
double gbench_time_ns(const pb::Measurement& measurement, double value) {
  if (lower_is_better(measurement)) return value;
  const double ops_per_unit =
      measurement.ops_per_s() > 0 ? measurement.ops_per_s() / measurement.value() : 1;
  return 1e9 / (value * ops_per_unit);
}

void describe_gbench_run(GbenchFields& run, const pb::Measurement& measurement, double value) {
  std::string name = measurement.test();
  for (const auto& [param, text] : exact_params(measurement)) name += "/" + param + ":" + text;
  run["name"].set_string_value(name);
  run["run_name"].set_string_value(name);
  run["run_type"].set_string_value("iteration");
  run["threads"].set_number_value(1);
  run["iterations"].set_number_value(std::max(1.0, std::round(measurement.ops())));
  run["time_unit"].set_string_value("ns");
  const double time_ns = gbench_time_ns(measurement, value);
  const bool sound = measurement.has_value() && std::isfinite(time_ns);
  // Its tools need both times, and the workers' CPU time says nothing of a device's speed.
  run["real_time"].set_number_value(sound ? time_ns : 0);
  run["cpu_time"] = run.at("real_time");
  if (!sound) {
    run["error_occurred"].set_bool_value(true);
    run["error_message"].set_string_value("the phase gave no figure");
    return;
  }
  if (measurement.unit() == "B/s") run["bytes_per_second"].set_number_value(value);
  if (!lower_is_better(measurement)) run["items_per_second"].set_number_value(1e9 / time_ns);
  if (measurement.has_latency_ns()) run["p99_ns"].set_number_value(measurement.latency_ns().p99());
}

}  // namespace

std::string render_gbench(const pb::Result& result) {
  google::protobuf::Struct document;
  GbenchFields& context =
      *(*document.mutable_fields())["context"].mutable_struct_value()->mutable_fields();
  context["date"].set_string_value(result.started());
  context["host_name"].set_string_value(result.hosts().empty() ? "" : result.hosts(0).name());
  context["executable"].set_string_value("lockstep");
  context["library_version"].set_string_value(result.version());

  auto& benchmarks = *(*document.mutable_fields())["benchmarks"].mutable_list_value();
  for (const pb::Measurement& measurement : result.results()) {
    // A size has no time to report.
    if (measurement.unit() == "B" || measurement.unit() == "violations") continue;
    const auto& repeats = measurement.repeats().values();
    const int count = std::max(1, repeats.size());
    for (int index = 0; index < count; ++index) {
      GbenchFields& run = *benchmarks.add_values()->mutable_struct_value()->mutable_fields();
      describe_gbench_run(run, measurement, repeats.empty() ? measurement.value() : repeats[index]);
      run["repetitions"].set_number_value(count);
      run["repetition_index"].set_number_value(index);
    }
  }
  return message_json(document) + "\n";
}

}  // namespace lockstep
