#include "controller/service/web_gate.h"

#include <fmt/format.h>
#include <boost/url/url.hpp>

#include "common/address.h"
#include "common/text.h"
#include "controller/report/html_text.h"
#include "controller/report/page_assets.h"
#include "controller/service/metrics.h"
#include "controller/service/web_api.h"
#include "controller/service/web_assets.h"

namespace lockstep {
namespace {

constexpr const char* kHtmlType = "text/html; charset=utf-8";
constexpr const char* kScriptType = "text/javascript; charset=utf-8";
// Plotly compiles code, and writes styles, at run time.
constexpr const char* kPagePolicy =
    "default-src 'self'; script-src 'self' 'unsafe-eval'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data: blob:; frame-ancestors 'none'; base-uri 'none'; form-action 'self'";
constexpr int kCookieSeconds = 30 * 24 * 3600;

bool only_reads(const HttpRequest& request) {
  return request.method == "GET" || request.method == "HEAD";
}

// Another site can point a name of its own at this address, but cannot make an address its own.
bool names_this_server(const std::string& host_header, const WebRules& rules) {
  try {
    const std::string host = lower_case(parse_address(host_header).host);
    return is_loopback(host) || rules.names.contains(host) ||
           (!rules.on_loopback && is_ip_address(host));
  } catch (const Error&) {
    return false;
  }
}

// A link from elsewhere may open a view, and do no more.
bool comes_from_another_site(const HttpRequest& request) {
  const std::string origin = lower_case(request.header("origin"));
  const std::string host = lower_case(request.header("host"));
  if (!origin.empty() && origin != "http://" + host && origin != "https://" + host) return true;
  const std::string site = request.header("sec-fetch-site");
  const bool opens_a_view = only_reads(request) && request.header("sec-fetch-dest") == "document";
  return (site == "cross-site" || site == "same-site") && !opens_a_view;
}

// Browsers share cookies among a host's ports.
std::string cookie_name(const WebRules& rules) { return fmt::format("lockstep_{}", rules.port); }

std::string session_cookie(const WebRules& rules, const std::string& token) {
  return fmt::format("{}={}; Path=/; Max-Age={}; HttpOnly; SameSite=Lax{}", cookie_name(rules),
                     token, token.empty() ? 0 : kCookieSeconds, rules.tls ? "; Secure" : "");
}

std::string token_in(const HttpRequest& request, const WebRules& rules) {
  const std::vector<std::string> words = split_words(request.header("authorization"));
  if (words.size() == 2 && lower_case(words[0]) == "bearer") return words[1];
  // A browser says where each of its POSTs comes from.
  if (!only_reads(request) && request.header("origin").empty()) return "";
  const std::string prefix = cookie_name(rules) + "=";
  for (const std::string& cookie : split(request.header("cookie"), ';')) {
    if (cookie.starts_with(prefix)) return cookie.substr(prefix.size());
  }
  return "";
}

HttpReply sign_in_page(const HttpRequest& request, bool was_wrong) {
  std::string kept;
  for (const auto& [name, value] : request.query) {
    if (name != "token")
      kept += fmt::format(R"(<input type="hidden" name="{}" value="{}">)", escape_html(name),
                          escape_html(value));
  }
  return {401, kHtmlType,
          fmt::format(
              R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,"><title>Sign in · Lockstep</title><style>{}{}</style></head>
<body><main class="sign-in"><h1>Lockstep</h1>{}
<p>Open the link that <code>lockstep serve</code> printed, or paste a token from <code>lockstep token</code>.</p>
<form class="row">{}<label>Token<input name="token" type="password" required autofocus></label>
<button class="primary">Sign in</button></form></main></body></html>
)",
              page_style(), web_style(),
              was_wrong ? html_element("p", "notice bad", "That token is unknown, or was revoked.")
                        : "",
              kept)};
}

bool is_view(const std::string& path) {
  static const std::set<std::string> kViews = {
      "/", "/fleet", "/new", "/schedules", "/runs", "/compare", "/trend", "/events", "/baselines"};
  return kViews.contains(path) || path.starts_with("/runs/");
}

HttpReply page_part(const HttpRequest& request) {
  if (request.path == "/assets/app.js") {
    return {200, kScriptType, fmt::format("\"use strict\";\n{}", web_script())};
  }
  if (request.path == "/assets/app.css") {
    return {200, "text/css; charset=utf-8", fmt::format("{}{}", page_style(), web_style())};
  }
  if (request.path == "/assets/plotly.js") {
    return {200,
            kScriptType,
            std::string(gzipped_plotly()),
            {{"Content-Encoding", "gzip"}, {"Cache-Control", "private, max-age=86400"}}};
  }
  return {is_view(request.path) ? 200U : 404U, kHtmlType, std::string(web_document())};
}

HttpReply sign_in(const HttpRequest& request, const WebRules& rules, Service service) {
  const std::string token(trim(request.parameter("token")));
  if (!service.tokens.bearer_of(token)) return sign_in_page(request, true);
  // The token leaves the address bar and the browser's history.
  const bool is_plain =
      request.path.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789/") == std::string::npos;
  boost::urls::url place(is_plain && !request.path.starts_with("//") ? request.path : "/");
  for (const auto& [name, value] : request.query) {
    if (name != "token") place.params().append({name, value});
  }
  return {.status = 303,
          .headers = {{"Location", std::string(place.buffer())},
                      {"Set-Cookie", session_cookie(rules, token)}}};
}

HttpReply route_request(const HttpRequest& request, const WebRules& rules, Service service) {
  if (!names_this_server(request.header("host"), rules)) {
    return error_reply(
        403, "the Host header does not name this server; add the name to 'lockstep serve --names'");
  }
  if (comes_from_another_site(request))
    return error_reply(403, "requests from other sites are refused");
  if (request.path == "/healthz") {
    service.store.database().run("SELECT 1 FROM queue LIMIT 1");
    return {200, "text/plain", "ok\n"};
  }
  if (!rules.open && is_view(request.path) && request.query.contains("token"))
    return sign_in(request, rules, service);
  const bool is_api = request.path.starts_with("/api/") || request.path == "/metrics";
  const auto bearer =
      rules.open ? Bearer{"anonymous"} : service.tokens.bearer_of(token_in(request, rules));
  if (!bearer) {
    const bool was_wrong = !token_in(request, rules).empty();
    const char* message =
        was_wrong ? "that token is unknown, or was revoked; ask for a new one from 'lockstep token'"
                  : "this needs a token; send 'Authorization: Bearer TOKEN', with one from "
                    "'lockstep token'";
    HttpReply refusal = is_api ? error_reply(401, message) : sign_in_page(request, was_wrong);
    refusal.headers["WWW-Authenticate"] = "Bearer";
    return refusal;
  }
  if (service.revoked.contains(bearer->name))
    return error_reply(403, "this user has been revoked; ask whoever runs the service");
  if (request.path == "/api/sign-out" && request.method == "POST") {
    return {200, "application/json", "{}", {{"Set-Cookie", session_cookie(rules, "")}}};
  }
  if (!only_reads(request)) {
    if (bearer->read_only)
      return error_reply(403, "this token is read-only; ask for one that can start runs");
    if (request.method != "POST" || !request.path.starts_with("/api/"))
      return error_reply(405, "that method is not taken here");
  }
  if (request.path == "/metrics")
    return {200, "text/plain; version=0.0.4; charset=utf-8", render_metrics(service)};
  return is_api ? answer_api(request, *bearer, service) : page_part(request);
}

unsigned http_status_of(const Error& error) {
  if (error.error_number() == EAGAIN) return 429;
  if (error.status() != ExitStatus::kBadInput) return 500;
  if (error.error_number() == EEXIST) return 409;
  return error.error_number() == ENOENT ? 404 : 400;
}

}  // namespace

HttpReply answer_request(const HttpRequest& request, const WebRules& rules, Service service) {
  HttpReply reply;
  try {
    reply = route_request(request, rules, service);
  } catch (const Error& error) {
    reply = error_reply(http_status_of(error), error.what());
  } catch (const std::exception& error) {
    reply = error_reply(500, error.what());
  }
  reply.headers.insert({{"Cache-Control", "no-store"},
                        {"Content-Security-Policy", kPagePolicy},
                        {"Referrer-Policy", "same-origin"},
                        {"X-Content-Type-Options", "nosniff"}});
  return reply;
}

}  // namespace lockstep
