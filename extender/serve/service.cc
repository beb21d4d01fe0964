#include "extender/serve/service.h"

#include <map>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"
#include "extender/examiner/profile_client.h"
#include "extender/io/http_client/address.h"
#include "extender/io/metrics/limits.h"
#include "extender/io/system/log.h"
#include "extender/serve/webhook.h"
#include "matcher/base/status_macros.h"
#include "matcher/doc/documents.h"

namespace nodefit::serve {
namespace {

using TlsPtr = std::shared_ptr<http::TlsIdentity>;

// A review holds two Pods, each of at most the 3 MiB that the API server accepts. The API
// server does not repeat a call that a closing connection has cut: it applies the failurePolicy.
constexpr http::Limits kWebhookLimits = {.request_bytes = size_t{8} << 20,
                                         .in_flight_bytes = size_t{64} << 20,
                                         .drain_grace = absl::Milliseconds(250)};

// An address without a port is left for the server to refuse.
bool IsBeyondLoopback(absl::string_view address) {
  const size_t colon = address.rfind(':');
  return colon != absl::string_view::npos && !net::NamesLoopback(address.substr(0, colon));
}

absl::Status CheckOptions(const ServiceOptions& options) {
  const auto usage = [](const char* text) { return absl::InvalidArgumentError(text); };
  const http::TlsFiles& tls = options.tls;
  if (options.listen.empty()) return usage("--listen takes HOST:PORT");
  if (options.workers < 1 || options.workers > 64) return usage("--workers takes 1 to 64");
  if (tls.certificate.empty() != tls.key.empty()) {
    return usage("--tls-cert-file and --tls-private-key-file go together");
  }
  if (!tls.client_ca.empty() && tls.certificate.empty()) {
    return usage("--client-ca-file needs --tls-cert-file and --tls-private-key-file");
  }
  if (options.webhook_configuration.empty() != options.webhook_host.empty()) {
    return usage("--webhook-configuration and --webhook-host go together");
  }
  if (!options.webhook_host.empty() && options.webhook_listen.empty()) {
    return usage("--webhook-configuration needs --webhook-listen");
  }
  if (!options.webhook_listen.empty() && tls.certificate.empty() && options.webhook_host.empty()) {
    return usage(
        "--webhook-listen needs --tls-cert-file and --tls-private-key-file, or else "
        "--webhook-configuration and --webhook-host");
  }
  if (IsBeyondLoopback(options.listen) && tls.client_ca.empty() && !options.trust_any_caller) {
    return usage(
        "--listen beyond loopback needs --client-ca-file, since a caller can have images looked up "
        "with any namespace's pull secrets; give --trust-any-caller if something else keeps all "
        "but the scheduler out");
  }
  return absl::OkStatus();
}

absl::StatusOr<TlsPtr> LoadTls(const http::TlsFiles& files, std::vector<TlsPtr>& all) {
  const TlsPtr& identity = all.emplace_back(std::make_shared<http::TlsIdentity>(files));
  NODEFIT_RETURN_IF_ERROR(identity->Reload());
  return identity;
}

absl::StatusOr<OwnCertificate> MakeCertificate(const ServiceOptions& options,
                                               http::TlsIdentity& identity) {
  admission::Certifier::Options settings{options.webhook_configuration, options.webhook_host};
  if (!absl::ParseDuration(options.certificate_lifetime, &settings.lifetime) ||
      settings.lifetime < absl::Seconds(8) || settings.lifetime > absl::Hours(24 * 3650)) {
    return absl::InvalidArgumentError("--certificate-lifetime takes a duration from 8s to 87600h");
  }
  const absl::StatusOr<KeyPair> first = admission::Certifier::NewKeyPair(settings, absl::Now());
  if (!first.ok()) return doc::WithContext("--webhook-host", first.status());
  NODEFIT_RETURN_IF_ERROR(identity.Use(*first));
  return OwnCertificate{std::move(settings), *first, identity};
}

// Null for an empty address.
template <typename Handler>
absl::StatusOr<std::unique_ptr<http::Server>> Listen(const char* role, http::ServerOptions options,
                                                     Backend& backend) {
  if (options.address.empty()) return nullptr;
  std::map<std::string, metrics::Counter*> counters;
  for (const char* limit : {"connections", "header_bytes", "request_bytes", "in_flight_bytes"}) {
    counters[limit] = &metrics::LimitRefusals(backend.registry, limit);
  }
  for (const char* limit : {"transfer_time", "idle_time"}) {
    counters[limit] = &metrics::LimitsReached(backend.registry, limit);
  }
  options.on_limit = [counters](const char* limit) { counters.at(limit)->Increment(); };
  options.make_handler = [&backend] { return std::make_unique<Handler>(backend); };
  NODEFIT_ASSIGN_OR_RETURN(std::unique_ptr<http::Server> server,
                           http::Server::Listen(std::move(options)));
  Log(LogLevel::kInfo, "listening", {{"role", role}, {"address", server->address()}});
  return server;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Service>> Service::Start(const ServiceOptions& options) {
  NODEFIT_RETURN_IF_ERROR(CheckOptions(options));
  auto service = std::make_unique<Service>();
  NODEFIT_RETURN_IF_ERROR(service->Open(options));
  return service;
}

absl::Status Service::Open(const ServiceOptions& options) {
  std::vector<TlsPtr> identities;
  TlsPtr listen_tls;
  if (!options.tls.client_ca.empty()) {
    NODEFIT_ASSIGN_OR_RETURN(listen_tls, LoadTls(options.tls, identities));
  }
  std::optional<OwnCertificate> certificate;
  if (!options.webhook_host.empty()) {
    webhook_tls_ = std::make_shared<http::TlsIdentity>(http::TlsFiles());
    NODEFIT_ASSIGN_OR_RETURN(OwnCertificate made, MakeCertificate(options, *webhook_tls_));
    certificate.emplace(std::move(made));
  } else if (!options.webhook_listen.empty()) {
    // API servers show webhooks no certificate unless they are specially set up to.
    NODEFIT_ASSIGN_OR_RETURN(webhook_tls_,
                             LoadTls({options.tls.certificate, options.tls.key}, identities));
  }

  NODEFIT_ASSIGN_OR_RETURN(runtime_, Runtime::Open(options.runtime, Runtime::Cluster::kFollow));
  images::ImageStore::Manner manner{.patient = true,
                                    .anonymous_first = !options.webhook_listen.empty()};
  if (runtime_->api() != nullptr) {
    manner.recall = [&runtime = *runtime_](const std::string& key) {
      return examiner::RecallLookUp(*runtime.api(), *runtime.source().views().Latest()->profiles,
                                    key);
    };
  }
  runtime_->images().SetManner(std::move(manner));
  metrics::Registry& registry = runtime_->registry();
  metrics::AddProcessMetrics(registry, options.version);
  slow_lane_ = std::make_unique<decision::SlowLane>(registry);
  if (runtime_->api() != nullptr) {
    controllers_ = std::make_unique<Controllers>(
        control::Surroundings{*runtime_->api(), runtime_->source().views(), runtime_->images(),
                              *slow_lane_, registry, Clock::Real()},
        runtime_->source(), certificate);
  } else if (certificate) {
    return absl::InvalidArgumentError("--webhook-configuration needs an API server");
  }
  Published<steering::State>* steering = controllers_ ? controllers_->steering() : nullptr;
  const bool steers = runtime_->source().views().Latest()->config->steering.enabled;
  if (steers && (steering == nullptr || options.webhook_listen.empty())) {
    Log(LogLevel::kWarning,
        "steering needs an API server and --webhook-listen, so no new Pod is steered");
  }
  backend_.reset(new Backend{runtime_->source().views(), runtime_->images(), *slow_lane_, registry,
                             controllers_.get(), steering});
  reloader_ = std::make_unique<Reloader>(*runtime_, options.runtime.config_file, identities);

  NODEFIT_ASSIGN_OR_RETURN(webhook_, Listen<WebhookHandler>("webhook",
                                                            {.address = options.webhook_listen,
                                                             .tls = webhook_tls_,
                                                             .limits = kWebhookLimits},
                                                            *backend_));
  NODEFIT_ASSIGN_OR_RETURN(
      extender_,
      Listen<ExtenderHandler>(
          "extender", {.address = options.listen, .workers = options.workers, .tls = listen_tls},
          *backend_));
  // Last, so that /readyz never vouches for a port that is not open.
  NODEFIT_ASSIGN_OR_RETURN(
      status_, Listen<StatusHandler>("metrics", {.address = options.metrics_listen}, *backend_));
  if (!extender_->is_loopback() && listen_tls == nullptr) {
    Log(LogLevel::kWarning,
        "listening beyond loopback without mutual TLS: whoever reaches this port can have images "
        "looked up with any namespace's pull secrets; see --client-ca-file",
        {{"address", extender_->address()}});
  }
  return absl::OkStatus();
}

Service::~Service() {
  status_.reset();
  extender_.reset();
  webhook_.reset();
  // A look-up that ends tells the waker, so none may end after the controllers have.
  if (runtime_ != nullptr) runtime_->images().Stop();
}

}  // namespace nodefit::serve
