#include "controller/service/web_api.h"

#include <fmt/format.h>
#include <google/protobuf/util/json_util.h>

#include <filesystem>

#include "common/files.h"
#include "common/text.h"
#include "controller/compare/render.h"
#include "controller/compare/trend.h"
#include "controller/run/outputs.h"
#include "controller/run/redact.h"
#include "controller/service/run_form.h"
#include "controller/store/json.h"
#include "controller/store/labels.h"

namespace lockstep {
namespace {

// A report is shown in a frame of the page, where its scripts can reach nothing of the service's.
constexpr const char* kReportPolicy =
    "sandbox allow-scripts allow-downloads allow-modals; frame-ancestors 'self'";

constexpr uint32_t kUsualEvents = 100;

HttpReply json_reply(const google::protobuf::Message& message, unsigned status = 200) {
  return {status, "application/json", message_json(message) + "\n"};
}

Error no_such_path(const HttpRequest& request) {
  return {ExitStatus::kBadInput,
          fmt::format("there is no {} {}; see the manual's page on the service", request.method,
                      request.path.substr(0, 100)),
          ENOENT};
}

template <typename Message>
Message body_as(const HttpRequest& request) {
  Message message;
  const auto status = google::protobuf::util::JsonStringToMessage(request.body, &message);
  if (status.ok()) return message;
  const std::string words(status.message());
  throw bad_input(fmt::format("the body is not the JSON of a {} ({}); correct it",
                              message.GetTypeName(),
                              words.substr(0, std::min<size_t>(words.find('\n'), 100))));
}

uint32_t count_in(const HttpRequest& request, const std::string& name, uint64_t most) {
  const std::string text = request.parameter(name);
  return text.empty() ? 0 : std::min(parse_count(text), most);
}

template <typename Query>
Query query_in(const HttpRequest& request) {
  Query query;
  for (const auto& [name, text] : request.query) {
    if (name != "label") continue;
    const Labels labels = parse_labels(text);
    query.mutable_filter()->mutable_labels()->insert(labels.begin(), labels.end());
  }
  query.mutable_filter()->set_search(printable(request.parameter("search")));
  query.mutable_filter()->set_time_zone(printable(request.parameter("zone")));
  query.mutable_filter()->set_baselines_only(request.parameter("baselines") == "true");
  query.set_limit(count_in(request, "limit", kMostRunsInAPage));
  return query;
}

void set_cell(pb::ComparisonView::Cell& shown, const HtmlCell& cell) {
  shown.set_text(printable(cell.text));
  shown.set_style(cell.style);
}

pb::ComparisonView view_comparison(const HttpRequest& request, Store& store) {
  const pb::Result before = store.get(request.parameter("old"));
  const pb::Result after = store.get(request.parameter("new"));
  std::optional<double> tolerance;
  if (const std::string text = request.parameter("fail-below"); !text.empty())
    tolerance = parse_percent(text) / 100;
  const Comparison comparison =
      compare_results(before, after, tolerance, runs_leading_to(before, store));
  pb::ComparisonView view;
  *view.mutable_before() = store.find(request.parameter("old")).summary;
  *view.mutable_after() = store.find(request.parameter("new")).summary;
  constexpr std::array kVerdicts = {"pass", "cannot-tell", "fail"};
  if (tolerance) view.set_verdict(kVerdicts.at(static_cast<size_t>(comparison.verdict())));
  for (const HtmlCell& line : conclusions_of(comparison)) set_cell(*view.add_conclusions(), line);
  for (const ComparisonPart& part : parts_of(comparison)) {
    pb::ComparisonView::Table& table = *view.add_tables();
    table.set_title(part.title);
    table.mutable_headers()->Assign(part.headers.begin(), part.headers.end());
    for (const HtmlRow& row : part.rows) {
      auto& shown = *table.add_rows();
      for (const HtmlCell& cell : row.cells) set_cell(*shown.add_cells(), cell);
    }
  }
  return view;
}

// "report.html" is shown; any other format is a download.
HttpReply run_document(const HttpRequest& request, const std::string& run, const std::string& name,
                       Service service) {
  const std::string id = service.store.find(run).summary.id();
  HttpReply reply{.type = "application/octet-stream"};
  const bool redacts = request.query.contains("redact") && request.parameter("redact") != "false";
  if (name == "series.csv") {
    if (redacts) throw bad_input("'redact' does not reach the series; drop it");
    const std::string path = service.queue.series_path(id);
    if (!std::filesystem::exists(path))
      throw Error(ExitStatus::kBadInput, "this run has no series", ENOENT);
    reply.body = read_file(path, kGiB);
  } else {
    const auto render =
        name.starts_with("report.") ? renderer_of(name.substr(name.find('.') + 1)) : nullptr;
    if (render == nullptr) throw no_such_path(request);
    const pb::Result result = service.store.get(id);
    reply.body = redacts ? render(redacted(result)) : render(result);
  }
  if (name == "report.html") {
    reply.type = "text/html; charset=utf-8";
    reply.headers["Content-Security-Policy"] = kReportPolicy;
  } else {
    reply.headers["Content-Disposition"] = "attachment";
  }
  return reply;
}

pb::RunForm draft_for(const HttpRequest& request, Service service) {
  if (request.query.contains("schedule"))
    return form_of(service.schedules.named(request.parameter("schedule")).submission());
  const std::string run = request.parameter("run");
  if (const auto waiting = service.queue.submission_of(service.store.find(run).summary.id()))
    return form_of(*waiting);
  const pb::Result result = service.store.get(run);
  if (!result.has_plan()) throw bad_input("that run did not keep its plan; start a new one");
  pb::Submission submission;
  *submission.mutable_plan() = result.plan();
  *submission.mutable_labels() = result.labels();
  submission.set_title(result.title());
  return form_of(submission);
}

HttpReply answer_get(const HttpRequest& request, const std::vector<std::string>& path,
                     const Bearer& bearer, Service service) {
  if (path[0] == "runs" && path.size() == 2) return json_reply(service.store.get(path[1]));
  if (path[0] == "runs" && path.size() == 3) {
    if (path[2] == "state") return json_reply(service.queue.state(path[1], true));
    return run_document(request, path[1], path[2], service);
  }
  if (path.size() > 1) throw no_such_path(request);
  if (path[0] == "runs") {
    auto query = query_in<pb::RunQuery>(request);
    query.set_offset(count_in(request, "offset", UINT32_MAX));
    return json_reply(service.store.list(query));
  }
  if (path[0] == "trend") {
    auto query = query_in<pb::FigureQuery>(request);
    query.set_test(printable(request.parameter("test")));
    query.set_target(printable(trim(request.parameter("target"))));
    query.set_like_run(printable(request.parameter("run")));
    return json_reply(find_trends(service.store, query));
  }
  if (path[0] == "compare") return json_reply(view_comparison(request, service.store));
  if (path[0] == "fleet") return json_reply(service.watch.fleet());
  if (path[0] == "overview") return json_reply(service.standings.overview());
  if (path[0] == "draft") return json_reply(draft_for(request, service));
  if (path[0] == "events") {
    const uint32_t limit = count_in(request, "limit", kMostRunsInAPage);
    return json_reply(service.events.latest(limit == 0 ? kUsualEvents : limit));
  }
  if (path[0] == "schedules") return json_reply(service.schedules.list());
  if (path[0] != "catalog") throw no_such_path(request);
  pb::Catalog catalog = catalog_of_tests();
  catalog.set_user(bearer.name);
  catalog.set_read_only(bearer.read_only);
  return json_reply(catalog);
}

HttpReply answer_post(const HttpRequest& request, const std::vector<std::string>& path,
                      const Bearer& bearer, Service service) {
  if (path[0] == "runs" && path.size() == 3 && path[2] == "cancel") {
    return json_reply(service.queue.cancel(path[1], bearer.name));
  }
  if (path.size() > 1) throw no_such_path(request);
  if (path[0] == "baselines") {
    auto baseline = body_as<pb::Baseline>(request);
    baseline.set_run(
        service.store.set_baseline(baseline.name(), baseline.run(), baseline.replace()));
    log_event(fmt::format("baseline {}: set to '{}' by {}", baseline.name(), baseline.run(),
                          bearer.name));
    return json_reply(baseline);
  }
  if (path[0] == "schedules")
    return json_reply(service.schedules.set(body_as<pb::Schedule>(request), bearer.name));
  if (path[0] != "runs" && path[0] != "dry-run") throw no_such_path(request);
  Origins origins;
  const pb::Submission submission = submission_of(body_as<pb::RunForm>(request), origins);
  if (path[0] == "runs")
    return json_reply(service.queue.submit(submission, bearer.name, "", origins), 201);
  pb::DryRunReply reply = service.queue.dry_run(submission, origins);
  *reply.mutable_submission() = submission;
  return json_reply(reply);
}

}  // namespace

HttpReply answer_api(const HttpRequest& request, const Bearer& bearer, Service service) {
  const std::vector<std::string> path =
      split(request.path.substr(std::string_view("/api/").size()), '/');
  if (path.empty()) throw no_such_path(request);
  return (request.method == "POST" ? answer_post : answer_get)(request, path, bearer, service);
}

HttpReply error_reply(unsigned status, const std::string& message) {
  google::protobuf::Value text;
  text.set_string_value(printable(message));
  return {status, "application/json", fmt::format("{{\"error\":{}}}\n", message_json(text))};
}

}  // namespace lockstep
