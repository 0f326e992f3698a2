#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <cmath>

#include "common/text.h"
#include "common/units.h"
#include "controller/frontends/fio/report.h"
#include "controller/storage/file_names.h"

namespace lockstep::fio {
namespace {

// fio's own layout and number forms, which scripts match by line and decode by type.
class FioJson {
 public:
  void text(const std::string& key, const std::string& value) { put(key, quoted(value)); }
  void whole(const std::string& key, double value) {
    put(key, fmt::format("{:.0f}", std::floor(value)));
  }
  void whole(const std::string& key, uint64_t value) { put(key, std::to_string(value)); }
  void real(const std::string& key, double value) { put(key, fmt::format("{:f}", value)); }

  // A member of an array has no key.
  template <typename Fill>
  void object(const std::string& key, Fill fill) {
    nest(key, "{", "}", fill);
  }
  template <typename Fill>
  void array(const std::string& key, Fill fill) {
    nest(key, "[", "]", fill);
  }
  std::string finished() const { return text_.substr(1) + "\n"; }

 private:
  static std::string quoted(const std::string& value) {
    return '"' + absl::StrReplaceAll(printable(value), {{"\\", "\\\\"}, {"\"", "\\\""}}) + '"';
  }
  void put(const std::string& key, const std::string& value) {
    text_ += fmt::format("{}\n{:{}}{}{}", std::exchange(first_, false) ? "" : ",", "", 2 * depth_,
                         key.empty() ? "" : quoted(key) + " : ", value);
  }
  template <typename Fill>
  void nest(const std::string& key, const char* opening, const char* closing, Fill fill) {
    put(key, opening);
    first_ = true;
    ++depth_;
    fill();
    --depth_;
    first_ = true;
    put({}, closing);
  }

  std::string text_;
  size_t depth_ = 0;
  bool first_ = true;
};

class JsonReport {
 public:
  JsonReport(const Report& report, bool with_bins) : report_(report), with_bins_(with_bins) {
    std::vector<std::string> names;
    for (const pb::HostInfo& host : report.result.hosts()) names.push_back(host.name());
    short_names_ = short_host_names(names);
  }

  std::string render() {
    const auto since_epoch = report_.time.time_since_epoch();
    const RunStats& run_stats = report_.run_stats;
    json_.object({}, [&] {
      json_.text("fio version", kVersion);
      json_.whole("timestamp", static_cast<uint64_t>(since_epoch / 1s));
      json_.whole("timestamp_ms", static_cast<uint64_t>(since_epoch / 1ms));
      json_.text("time", report_.time_text());
      add_options("global options", report_.list.globals);
      json_.array(run_stats.has_clients ? "client_stats" : "jobs", [&] {
        for (const JobStats& stats : run_stats.reported) json_.object({}, [&] { add_job(stats); });
      });
      if (!run_stats.devices.empty()) json_.array("disk_util", [&] { add_devices(); });
      if (report_.shows_idleness && run_stats.idle_percent) {
        json_.object("cpu_idleness", [&] { json_.real("system", *run_stats.idle_percent); });
      }
      json_.object("lockstep", [&] { add_evidence(); });
    });
    return json_.finished();
  }

 private:
  void add_options(const std::string& key, const JobSettings& settings) {
    const auto listed = settings.listed(false);
    if (listed.empty() && key == "global options") return;
    json_.object(key, [&] {
      for (const auto& [name, value] : listed) json_.text(name, value);
    });
  }

  void add_job(const JobStats& stats) {
    const Job& job = *stats.job;
    json_.text("jobname", stats.name);
    json_.whole("groupid", job.group);
    json_.whole("error", static_cast<uint64_t>(stats.error));
    json_.whole("eta", 0.0);
    json_.whole("elapsed", std::ceil(report_.result.elapsed_s()));
    if (!stats.host.empty()) add_options("job options", job.own);
    for (const auto& flow : stats.flows()) {
      json_.object(flow.first, [&] { add_flow(stats, flow.first, flow.second); });
    }
    json_.object("sync", [&] {
      json_.whole("total_ios", stats.flushes.count());
      add_latency("lat_ns", stats.flushes, &job);
    });
    json_.whole("job_runtime", std::round(stats.seconds * 1e3));
    json_.real("usr_cpu", stats.cpu_percent("user_s"));
    json_.real("sys_cpu", stats.cpu_percent("system_s"));
    json_.whole("ctx", stats.used("switches"));
    json_.whole("majf", stats.used("major_faults"));
    json_.whole("minf", stats.used("minor_faults"));
    json_.object("iodepth_level", [&] {
      for (const auto& [label, percent] : stats.depths()) json_.real(label, percent);
    });
    const Latencies latency = stats.mixed().latency;
    add_classes("latency_ns", latency, 1ns);
    add_classes("latency_us", latency, 1us);
    add_classes("latency_ms", latency, 1ms);
    json_.whole("latency_depth", job.settings.integer("iodepth", 1));
    json_.whole("latency_target", 0.0);
    json_.real("latency_percentile", 100);
    json_.whole("latency_window", 0.0);
    if (job.settings.has("description")) json_.text("desc", job.settings.text("description"));
    if (stats.settling != nullptr) json_.object("steadystate", [&] { add_steady_state(stats); });
    if (report_.run_stats.has_clients) add_host(stats.host);
  }

  void add_steady_state(const JobStats& stats) {
    const JobSettings& settings = stats.job->settings;
    const std::string rule = settings.text("steadystate");
    json_.text("ss", rule);
    json_.whole("duration", to_seconds(settings.time("steadystate_duration")));
    json_.whole("attained", stats.settled("settled"));
    if (stats.settled("settling_to_s") == 0) return;
    json_.text("criterion", fmt::format("{:f}{}", stats.settled("settling_criterion"),
                                        rule.ends_with('%') ? "%" : ""));
    json_.real("max_deviation", stats.settled("settling_departure"));
    json_.real("slope", stats.settled("settling_slope"));
    json_.object("data", [&] {
      json_.whole("bw_mean", stats.settled("settling_bytes_per_s"));
      json_.whole("iops_mean", stats.settled("settling_ops_per_s"));
    });
  }

  void add_host(const std::string& host) {
    json_.text("hostname", host.empty() ? "All clients" : short_names_.at(host));
    if (const auto port = port_in_host_name(host)) json_.whole("port", *port);
  }

  void add_flow(const JobStats& stats, const std::string& name, const Flow& flow) {
    const Job& job = *stats.job;
    json_.whole("io_bytes", flow.bytes);
    json_.whole("io_kbytes", flow.bytes / kKiB);
    json_.whole("bw_bytes", flow.bytes_per_s());
    json_.whole("bw", flow.bytes_per_s() / kKiB);
    json_.real("iops", flow.ops_per_s());
    json_.whole("runtime", flow.milliseconds());
    json_.whole("total_ios", flow.ops);
    json_.whole("short_ios", 0.0);
    json_.whole("drop_ios", 0.0);
    add_latency("slat_ns", {}, nullptr);
    add_latency("clat_ns", flow.latency,
                job.settings.is_on("clat_percentiles", true) ? &job : nullptr);
    add_latency("lat_ns", flow.latency, job.settings.is_on("lat_percentiles") ? &job : nullptr);
    const Samples bandwidth = flow.bandwidth_samples();
    json_.whole("bw_min", bandwidth.min);
    json_.whole("bw_max", bandwidth.max);
    json_.real("bw_agg", report_.run_stats.share_of_group(stats, name, flow));
    json_.real("bw_mean", bandwidth.mean);
    json_.real("bw_dev", bandwidth.stddev);
    json_.whole("bw_samples", bandwidth.count);
    const Samples iops = flow.iops_samples();
    json_.whole("iops_min", iops.min);
    json_.whole("iops_max", iops.max);
    json_.real("iops_mean", iops.mean);
    json_.real("iops_stddev", iops.stddev);
    json_.whole("iops_samples", iops.count);
  }

  // With the percentiles of `job`, if there is one.
  void add_latency(const std::string& key, const Latencies& latency, const Job* job) {
    json_.object(key, [&] {
      json_.whole("min", latency.min());
      json_.whole("max", latency.max());
      json_.real("mean", latency.mean());
      json_.real("stddev", latency.stddev());
      json_.whole("N", latency.count());
      if (job == nullptr || latency.count() == 0) return;
      json_.object("percentile", [&] {
        for (const double percent : percentiles_of(*job)) {
          json_.whole(fmt::format("{:f}", percent), latency.percentile(percent));
        }
      });
      if (!with_bins_) return;
      json_.object("bins", [&] {
        for (const auto& [middle, count] : latency.buckets()) {
          json_.whole(fmt::format("{:.0f}", std::floor(middle)), count);
        }
      });
    });
  }

  void add_classes(const std::string& key, const Latencies& latency, Nanos unit) {
    json_.object(key, [&] {
      for (const auto& [label, percent] : latency.classes(unit)) json_.real(label, percent);
    });
  }

  void add_devices() {
    for (const DeviceUse& use : report_.run_stats.devices) {
      json_.object({}, [&] {
        json_.text("name", use.name);
        for (size_t i = 0; i < use.counts.size(); ++i) {
          json_.whole(kDeviceFields.at(i), use.counts.at(i));
        }
        json_.real("util", use.busy_percent);
        if (report_.run_stats.has_clients) add_host(use.host);
      });
    }
  }

  template <typename Texts>
  void add_texts(const std::string& key, const Texts& texts) {
    json_.array(key, [&] {
      for (const std::string& text : texts) json_.text({}, text);
    });
  }

  void add_figure(const pb::Measurement& measurement) {
    for (const char* param : {"name", "case"}) {
      const auto found = measurement.params().find(param);
      if (found != measurement.params().end()) json_.text(param, found->second.string_value());
    }
    json_.text("test", measurement.test());
    json_.text("unit", measurement.unit());
    if (measurement.has_value()) json_.real("value", measurement.value());
    if (measurement.has_source()) json_.text("source", measurement.source());
    json_.array("findings", [&] {
      for (const pb::Finding& finding : measurement.findings()) {
        json_.object({}, [&] {
          json_.text("code", finding.code());
          json_.text("message", finding.message());
          add_texts("hosts", finding.hosts());
        });
      }
    });
    add_texts("notes", measurement.notes());
  }

  void add_evidence() {
    const pb::Result& result = report_.result;
    json_.text("version", result.version());
    json_.text("run_id", result.run_id());
    json_.text("status", result.status());
    json_.array("results", [&] {
      for (const pb::Measurement& measurement : result.results()) {
        json_.object({}, [&] { add_figure(measurement); });
      }
    });
    add_texts("notes", result.notes());
    json_.array("errors", [&] {
      for (const pb::RunError& error : result.errors()) json_.text({}, error.message());
    });
  }

  const Report& report_;
  bool with_bins_;
  std::map<std::string, std::string> short_names_;
  FioJson json_;
};

}  // namespace

std::string json_text(const Report& report, bool with_bins) {
  return JsonReport(report, with_bins).render();
}

}  // namespace lockstep::fio
