#include "common/text.h"
#include "common/units.h"
#include "controller/report/cover.h"
#include "controller/report/formats.h"
#include "controller/report/params.h"
#include "controller/report/summary.h"
#include "controller/report/workbook.h"
#include "controller/store/run_facts.h"

namespace lockstep {
namespace {

Sheet::Cell cell_if(bool present, double value) {
  return present ? Sheet::Cell(value) : Sheet::Cell();
}

Sheet promise_sheet(const pb::Result& result) {
  const auto texts = promise_rows(result);
  Sheet sheet{texts[0]};
  for (size_t i = 1; i < texts.size(); ++i)
    sheet.rows.emplace_back(texts[i].begin(), texts[i].end());
  return sheet;
}

void add_cover_worksheet(Workbook& workbook, const pb::Result& result) {
  const OverallVerdict verdict = overall_verdict(result);
  Sheet facts{{verdict.word, verdict.reason}};
  for (const auto& [heading, text] : cover_facts(result)) facts.rows.push_back({heading, text});
  workbook.start_worksheet("Verdict");
  if (result.has_title()) workbook.add_heading(result.title());
  workbook.add_table(facts);
  if (result.has_answer()) workbook.add_heading(result.answer());
  if (!result.checks().empty()) workbook.add_table(promise_sheet(result));
}

void add_summary_worksheet(Workbook& workbook, const pb::Result& result,
                           const std::vector<Measurements>& groups) {
  Sheet figures{
      {"test", "settings", "figure", "value", "unit", "findings", "ops_per_s", "p50_ns", "p99_ns"}};
  Sheet doubts{{"test", "finding"}};
  for (const Measurements& group : groups) {
    const std::vector<std::string> varying = varying_params(group);
    for (const pb::Measurement* m : group) {
      figures.rows.push_back({m->test(), describe_params(*m, varying), format_headline(*m),
                              cell_if(m->has_value(), m->value()), m->unit(),
                              join(finding_codes(*m), " "),
                              cell_if(m->has_ops_per_s(), m->ops_per_s()),
                              cell_if(m->has_latency_ns(), m->latency_ns().p50()),
                              cell_if(m->has_latency_ns(), m->latency_ns().p99())});
      for (const pb::Finding& finding : m->findings()) {
        const std::string settings =
            varying.empty() ? "" : " (" + describe_params(*m, varying) + ")";
        doubts.rows.push_back({m->test(), finding.code() + settings + ": " + finding.message()});
      }
    }
  }
  Sheet run{{"run", result.run_id()},
            {{"status", result.status()},
             {"started", result.started()},
             {"version", result.version()},
             {"command", command_text(result)}}};
  for (const pb::RunError& error : result.errors()) {
    run.rows.push_back({"error", error_text(error)});
  }
  for (const std::string& note : result.notes()) run.rows.push_back({"note", note});

  workbook.start_worksheet("Summary");
  workbook.add_table(figures);
  if (!result.checks().empty()) workbook.add_table(promise_sheet(result));
  if (!doubts.rows.empty()) workbook.add_table(doubts);
  workbook.add_table(run);
}

Sheet device_sheet(const pb::Result& result) {
  Sheet sheet{{"test", "settings", "host", "device", "name", "bus_address", "value", "unit"}};
  for (const Measurements& group : group_by_test(result)) {
    const std::vector<std::string> varying = varying_params(group);
    for (const pb::Measurement* m : group) {
      for (const pb::HostFigure& host : m->hosts()) {
        for (const pb::DeviceFigure& device : host.devices()) {
          sheet.rows.push_back({m->test(), describe_params(*m, varying), host.name(),
                                static_cast<double>(device.index()), device.name(),
                                device.bus_address(), cell_if(device.has_value(), device.value()),
                                m->unit()});
        }
      }
    }
  }
  return sheet;
}

Sheet inventory_sheet(const pb::Result& result) {
  const Inventory inventory = inventory_of(result);
  Sheet sheet{{"host"}};
  for (const auto& [fact, by_host] : inventory) sheet.headers.push_back(fact);
  for (const pb::HostInfo& host : result.hosts()) {
    Sheet::Row& row = sheet.rows.emplace_back(Sheet::Row{host.name()});
    for (const auto& [fact, by_host] : inventory) {
      row.emplace_back(by_host.contains(host.name()) ? by_host.at(host.name()) : "");
    }
  }
  return sheet;
}

}  // namespace

std::string render_xlsx(const pb::Result& result) {
  const std::vector<Measurements> groups = group_by_test(result);
  Workbook workbook;
  if (result.has_title() || result.has_answer()) add_cover_worksheet(workbook, result);
  add_summary_worksheet(workbook, result, groups);
  for (const Measurements& group : groups) {
    workbook.start_worksheet(group[0]->test());
    workbook.add_table(measurement_sheet(group));
    for (const Pivot& pivot : pivots_of(group)) workbook.add_pivot(pivot);
  }
  workbook.start_worksheet("Hosts");
  workbook.add_table(host_sheet(all_measurements(result)));
  if (const Sheet devices = device_sheet(result); !devices.rows.empty()) {
    workbook.start_worksheet("Devices");
    workbook.add_table(devices);
  }
  workbook.start_worksheet("Inventory");
  workbook.add_table(inventory_sheet(result));
  return workbook.finish();
}

}  // namespace lockstep
