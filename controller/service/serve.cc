#include "controller/service/serve.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>

#include "common/address.h"
#include "common/console.h"
#include "common/files.h"
#include "common/text.h"
#include "common/this_host.h"
#include "common/transport.h"
#include "common/version.h"
#include "controller/remote/client.h"
#include "controller/remote/keys.h"
#include "controller/service/grpc_api.h"
#include "controller/service/web_gate.h"
#include "controller/session/interrupt.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

constexpr uint16_t kDefaultPagePort = 7451;
constexpr Nanos kHousekeepingEvery = 1min;

Address listening_address(const Settings& settings, const std::string& option,
                          uint16_t usual_port) {
  Address address = parse_address(settings.text(option));
  address.port = address.port.value_or(usual_port);
  return address;
}

Descriptor lock_state(const fs::path& state) {
  const std::string path = state / "service.lock";
  Descriptor lock(checked(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600), "open", path));
  if (::flock(lock.get(), LOCK_EX | LOCK_NB) == 0) return lock;
  if (errno != EWOULDBLOCK) throw os_error("lock", path);
  throw bad_input(
      fmt::format("another service uses {}; stop it, or give another --state", state.string()));
}

std::vector<std::string> given_names(const Settings& settings) {
  return settings.has("names") ? split(lower_case(settings.text("names")), ',')
                               : std::vector<std::string>();
}

// With no --key, it makes keys of its own, all in one step.
std::optional<Credentials> service_key(const Settings& settings, const fs::path& state) {
  if (settings.has("key") && settings.flag("insecure")) {
    throw bad_input("--key and --insecure contradict each other; give one");
  }
  if (settings.flag("insecure")) return std::nullopt;
  if (settings.has("key")) return load_server_key(settings.text("key"));
  if (!fs::exists(state / "keys")) {
    const fs::path draft = state / "keys.draft";
    fs::remove_all(draft);
    fs::create_directory(draft);
    make_service_keys(draft, given_names(settings));
    fs::rename(draft, state / "keys");
  }
  return load_server_key(state / "keys/server.pem");
}

std::optional<std::string> page_key(const Settings& settings, const Address& address,
                                    const std::optional<Credentials>& key) {
  if (settings.has("http-key")) return read_file(settings.text("http-key"), kMiB);
  if (!key || is_loopback(address.host)) return std::nullopt;
  return key->private_key + key->certificate + key->authority;
}

// The same at every start, so that a browser stays signed in, until it is revoked.
std::string operator_token(const fs::path& state, Tokens& tokens) {
  const std::string path = state / "token";
  if (const auto kept = read_kernel_file(path); kept && tokens.bearer_of(*kept)) return *kept;
  std::string token = tokens.issue({"admin"});
  fs::remove(path);
  write_key_file(path, token + "\n");
  return token;
}

std::string reachable(Address address, uint16_t port) {
  if (address.host == "0.0.0.0" || address.host == "::") address.host = own_host_name();
  address.port = port;
  return address.with_port();
}

std::string client_key_flags(const Settings& settings, const fs::path& state) {
  if (settings.flag("insecure")) return " --insecure";
  const fs::path keys =
      settings.has("key") ? fs::path(settings.text("key")).parent_path() : state / "keys";
  return " --key " + shell_quote((keys / "user.pem").string());
}

void keep_house(const Settings& settings, Store& store) {
  store.take_in();
  if (!settings.has("keep-for")) return;
  const size_t pruned =
      store.prune(std::chrono::system_clock::now() - settings.duration("keep-for"));
  if (pruned > 0) log_event(fmt::format("pruned {} by --keep-for", counted(pruned, "run")));
}

void hear_of_ended_runs(Service service) {
  for (const pb::Event& event : service.queue.take_events())
    service.events.raise(event, "/runs/" + event.run_id());
  for (const std::string& id : service.queue.take_ended()) {
    try {
      service.standings.hear_of_end(id);
    } catch (const std::exception& error) {
      log_event(fmt::format("run {}: no event could be raised: {}", id, error.what()));
    }
  }
}

void serve_until_stopped(const Settings& settings, Service service) {
  Instant housekeeping_due = monotonic_now() + kHousekeepingEvery;
  std::string last_error;
  constexpr uint64_t kRoundsBetweenSaves = 10;
  uint64_t round = 0;
  while (!interrupted()) {
    std::this_thread::sleep_for(200ms);
    try {
      if (++round % kRoundsBetweenSaves == 0) service.queue.save_held_results();
      hear_of_ended_runs(service);
      service.schedules.take_turns(std::chrono::system_clock::now());
      if (monotonic_now() < housekeeping_due) continue;
      housekeeping_due = monotonic_now() + kHousekeepingEvery;
      keep_house(settings, service.store);
    } catch (const std::exception& error) {
      if (std::exchange(last_error, error.what()) != error.what()) log_event(error.what());
    }
  }
  log_event("stopping");
  // The watchers of the runs that were interrupted fetch their results.
  if (service.queue.stop()) std::this_thread::sleep_for(500ms);
  service.queue.save_held_results();
  hear_of_ended_runs(service);
}

}  // namespace

Options serve_options() {
  const auto text = [](const char* name, const char* placeholder, const char* help,
                       const char* fallback = "") {
    return Option::text(name, placeholder, help).by_default(fallback).in("Service");
  };
  return Options{text("listen", "ADDRESS", "Where to serve gRPC, for --server", "127.0.0.1:7450"),
                 text("http", "ADDRESS", "Where to serve the page", "127.0.0.1:7451"),
                 text("key", "FILE",
                      "server.pem from 'lockstep keygen'; or else it makes its own keys"),
                 text("http-key", "FILE", "A private key and its certificates, for the page's TLS"),
                 text("names", "LIST", "The server's names in a browser, besides this host's own"),
                 Option::duration("keep-for", "Delete runs that are older, but never a baseline",
                                  1ns, Nanos::max())
                     .in("Service"),
                 Option::count("queue-limit", "Refuse runs beyond this many", 1000)
                     .by_default("100")
                     .in("Service")} +
         event_options("Service") + site_options();
}

ExitStatus serve(Settings settings) {
  configure_grpc();
  const fs::path state =
      settings.has("state") ? fs::absolute(settings.text("state")) : usual_service_state();
  settings.set("state", state.string());
  const Address api_address = listening_address(settings, "listen", kDefaultServicePort);
  const Address page_address = listening_address(settings, "http", kDefaultPagePort);
  SiteFleet site(settings);
  const size_t hosts = site.recent()->hosts.size();
  raise_descriptor_limit();
  const History history(state);
  history.make();
  const Descriptor lock = lock_state(state);
  const std::optional<Credentials> key = service_key(settings, state);
  const std::optional<std::string> pem = page_key(settings, page_address, key);

  Store store(history, Store::Index::kServed);
  keep_house(settings, store);
  catch_interrupts();
  EventLog events(store.database(), settings);
  Queue queue(store, site, settings.number("queue-limit"));
  const RevokedUsers revoked(state);
  Schedules schedules(store, queue, revoked, events);
  FleetWatch watch(site, queue, events);
  Standings standings(store, schedules, events);
  Tokens tokens(store.database());
  const Service service{store, queue, schedules, tokens, revoked, events, watch, standings};
  HttpServer page(page_address, pem, kMostRequestBytes);
  const GrpcApi api(service, api_address, key);

  WebRules rules{.open = !key,
                 .tls = pem.has_value(),
                 .on_loopback = is_loopback(page_address.host),
                 .port = page.port()};
  for (const std::string& name : given_names(settings))
    rules.names.insert(parse_address(name).host);
  if (!rules.on_loopback)
    rules.names.insert({lower_case(own_host_name()), lower_case(page_address.host)});
  const std::string link = key ? "?token=" + operator_token(state, tokens) : "";
  page.start([rules, service](const HttpRequest& request) {
    return answer_request(request, rules, service);
  });
  const std::string scheme = pem ? "https://" : "http://";
  // The first of its names is the one that the team's browsers use.
  events.set_page(scheme + reachable(settings.has("names") ? parse_address(given_names(settings)[0])
                                                           : page_address,
                                     page.port()));
  queue.begin();
  watch.begin();
  print_out(fmt::format(
      "Lockstep {0} serves {1}, listening on {2} with {3}; its state is in {4}.\n"
      "Submit:   lockstep disk DIR --server {2}{5}\n"
      "{6}  {7}{8}/{9}\n",
      release_version(), counted(hosts, "host"), reachable(api_address, api.port()),
      key ? "mutual TLS" : "no authentication", printable(state.string()),
      printable(client_key_flags(settings, state)), key ? "Sign in:" : "Page:   ", scheme,
      reachable(page_address, page.port()), link));
  serve_until_stopped(settings, service);
  return ExitStatus::kDone;
}

}  // namespace lockstep
