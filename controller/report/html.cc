#include <absl/strings/escaping.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include "common/text.h"
#include "common/units.h"
#include "controller/report/cover.h"
#include "controller/report/formats.h"
#include "controller/report/html_sections.h"
#include "controller/report/html_text.h"
#include "controller/report/page_assets.h"
#include "controller/report/params.h"
#include "controller/store/json.h"
#include "controller/store/run_facts.h"

namespace lockstep {
namespace {

constexpr int kMostHostsEmbedded = 500;

// The charts of a large fleet use little of its result.
pb::Result charted_part_of(const pb::Result& result) {
  pb::Result part;
  for (const pb::Measurement& figure : result.results()) {
    for (pb::HostFigure& host : *(*part.add_results() = figure).mutable_hosts()) {
      pb::HostFigure charted;
      charted.set_name(host.name());
      if (host.has_value()) charted.set_value(host.value());
      *charted.mutable_timeline() = host.timeline();
      *charted.mutable_devices() = host.devices();
      host = std::move(charted);
    }
  }
  return part;
}

// What page/report.js reads: the result, each measurement's parameters as text, and for each test
// the parameters that vary.
std::string page_data(const pb::Result& result, const std::vector<Measurements>& groups) {
  google::protobuf::ListValue shown;
  for (const pb::Measurement& measurement : result.results()) {
    auto& texts = *shown.add_values()->mutable_struct_value()->mutable_fields();
    for (const auto& [name, value] : measurement.params()) {
      texts[name].set_string_value(format_param(name, value));
    }
  }
  google::protobuf::ListValue varying;
  for (const Measurements& group : groups) {
    auto& names = *varying.add_values()->mutable_list_value();
    for (const std::string& name : varying_params(group)) {
      names.add_values()->set_string_value(name);
    }
  }
  const std::string json =
      fmt::format(R"({{"result":{},"shown":{},"varying":{}}})",
                  result.hosts_size() > kMostHostsEmbedded ? message_json(charted_part_of(result))
                                                           : message_json(result),
                  message_json(shown), message_json(varying));
  // Nothing in the data may end the script element that holds it.
  return absl::StrReplaceAll(json, {{"<", "\\u003c"}});
}

std::string page_title(const std::vector<Measurements>& groups) {
  std::vector<std::string> names;
  for (const Measurements& group : groups) {
    const std::string family = family_name(group[0]->test());
    if (std::ranges::count(names, family) == 0) names.push_back(family);
  }
  return names.empty() ? "Lockstep" : "Lockstep: " + join(names, ", ");
}

}  // namespace

std::string render_html(const pb::Result& result) {
  const std::vector<Measurements> groups = group_by_test(result);
  std::string markup = html_cover(result) + html_overview(result, groups);
  for (size_t index = 0; index < groups.size(); ++index) {
    markup +=
        fmt::format("<section id=\"test-{}\">{}\n{}</section>\n", index,
                    html_element("h2", "", groups[index][0]->test()), html_figures(groups[index]));
  }
  markup += html_section("Inventory", html_inventory(result));
  if (!result.command().empty()) {
    markup += html_section("To repeat this run", html_element("pre", "", command_text(result)));
  }
  markup += fmt::format(R"(<script type="application/json" id="data">{}</script>
<script type="application/gzip" id="plotly" data-about="plotly.js, (c) Plotly, Inc., MIT licence">{}</script>
<script>"use strict";
{}</script>
)",
                        page_data(result, groups),
                        absl::Base64Escape(std::string(gzipped_plotly())), page_script());
  const std::string subtitle =
      fmt::format("Lockstep {2} · run {1} · took {0}", format_ns(result.elapsed_s() * 1e9),
                  result.run_id(), result.version());
  return html_document(result.has_title() ? result.title() : page_title(groups), subtitle, markup);
}

}  // namespace lockstep
