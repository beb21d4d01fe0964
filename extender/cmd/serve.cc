#include <malloc.h>
#include <sys/resource.h>

#include <csignal>
#include <map>

#include "extender/admission/webhook.h"
#include "extender/base/log.h"
#include "extender/cmd/source_flags.h"
#include "extender/http/server.h"
#include "extender/pods/drift.h"
#include "extender/pods/pending_watch.h"
#include "extender/rollout/monitor.h"
#include "extender/service/reloader.h"
#include "extender/service/routes.h"
#include "matcher/doc/status_macros.h"

namespace nodefit::cmd {
namespace {

using TlsPtr = std::shared_ptr<http::TlsIdentity>;

// A review holds two Pods, each of at most the 3 MiB that the API server accepts.
constexpr http::Limits kWebhookLimits = {.request_bytes = size_t{8} << 20,
                                         .in_flight_bytes = size_t{64} << 20};

// The parts of the service that act on a real cluster.
struct ClusterWork {
  ClusterWork(service::Core& core, policy::SlowLane& slow_lane)
      : isolation(*core.api(), core.source(), core.registry()),
        events(*core.api()),
        waker(*core.api(), core.source().views(), core.images(), slow_lane, core.registry()),
        pending(*core.api(), core.source().views(), core.images(), waker, core.registry()),
        drift(*core.api(), core.source().views(), core.images(), events, core.registry()) {}

  rollout::Monitor isolation;
  pods::EventRecorder events;
  pods::Waker waker;
  pods::PendingWatch pending;
  pods::DriftMonitor drift;
};

// Must run before any thread starts, so that all inherit the blocked signals.
sigset_t PrepareProcess() {
  rlimit files{};
  if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  // glibc would keep an arena for each of up to 64 look-up threads.
  mallopt(M_ARENA_MAX, 8);
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

class ServeCommand : public Command {
 public:
  std::vector<Flag> Flags() override {
    return WithSourceFlags(
        options_,
        {{"--listen", &listen_, "ADDR", "For the scheduler's calls, health checks and metrics"},
         {"--metrics-listen", &metrics_listen_, "ADDR", "For health checks and metrics only"},
         {"--webhook-listen", &webhook_listen_, "ADDR", "For the admission webhook, over TLS"},
         {"--cache-dir", &options_.cache_dir, "DIR", "Keeps look-up results across restarts"},
         {"--tls-cert-file", &tls_.certificate, "FILE", "The server's certificate"},
         {"--tls-private-key-file", &tls_.key, "FILE", "The certificate's key"},
         {"--client-ca-file", &tls_.client_ca, "FILE", "Makes --listen speak mutual TLS"},
         {"--workers", &workers_, "N", "Threads that answer on --listen"},
         {"--log-level", &log_level_, "LEVEL", "The least that is logged", false, kLevels}});
  }

  Result Run() override {
    NODEFIT_RETURN_IF_ERROR(CheckFlags());
    const sigset_t stop_signals = PrepareProcess();
    StartServiceLog(static_cast<LogLevel>(std::find(kLevels.begin(), kLevels.end(), log_level_) -
                                          kLevels.begin()));
    TlsPtr listen_tls;
    if (!tls_.client_ca.empty()) {
      NODEFIT_ASSIGN_OR_RETURN(listen_tls, LoadTls(tls_));
    }
    TlsPtr webhook_tls;
    if (!webhook_listen_.empty()) {
      // API servers show webhooks no certificate unless they are specially set up to.
      NODEFIT_ASSIGN_OR_RETURN(webhook_tls, LoadTls({tls_.certificate, tls_.key}));
    }
    NODEFIT_ASSIGN_OR_RETURN(const std::unique_ptr<service::Core> core,
                             service::Core::Open(options_, service::Core::Cluster::kFollow));
    metrics::AddProcessMetrics(core->registry(), NODEFIT_VERSION);
    policy::SlowLane slow_lane;
    service::Backend backend{core->source().views(), core->images(), slow_lane, core->registry()};
    std::optional<ClusterWork> cluster_work;
    if (core->api() != nullptr) {
      cluster_work.emplace(*core, slow_lane);
      backend.waker = &cluster_work->waker;
      backend.events = &cluster_work->events;
    }
    const service::Reloader reloader(*core, options_.config_file, identities_);

    NODEFIT_ASSIGN_OR_RETURN(const auto webhook, Listen<admission::WebhookHandler>(
                                                     "webhook", webhook_listen_, 1, webhook_tls,
                                                     backend, kWebhookLimits));
    NODEFIT_ASSIGN_OR_RETURN(
        const auto extender,
        Listen<service::ExtenderHandler>("extender", listen_, workers_, listen_tls, backend));
    // Last, so that /readyz never vouches for a port that is not open.
    NODEFIT_ASSIGN_OR_RETURN(
        const auto status_server,
        Listen<service::StatusHandler>("metrics", metrics_listen_, 1, nullptr, backend));
    if (!extender->is_loopback() && listen_tls == nullptr) {
      Log(LogLevel::kWarning,
          "listening beyond loopback without mutual TLS: whoever reaches this port can have images "
          "looked up with any namespace's pull secrets; see --client-ca-file",
          {{"address", extender->address()}});
    }

    int signal = 0;
    sigwait(&stop_signals, &signal);
    Log(LogLevel::kInfo, "stopping after the calls in flight");
    return Answer::kYes;
  }

 private:
  static inline const std::vector<std::string> kLevels = {"debug", "info", "warning", "error"};

  absl::Status CheckFlags() const {
    const auto usage = [](const char* text) { return absl::InvalidArgumentError(text); };
    if (listen_.empty()) return usage("--listen takes HOST:PORT");
    if (workers_ < 1 || workers_ > 64) return usage("--workers takes 1 to 64");
    if (tls_.certificate.empty() != tls_.key.empty()) {
      return usage("--tls-cert-file and --tls-private-key-file go together");
    }
    if (!tls_.client_ca.empty() && tls_.certificate.empty()) {
      return usage("--client-ca-file needs --tls-cert-file and --tls-private-key-file");
    }
    if (!webhook_listen_.empty() && tls_.certificate.empty()) {
      return usage("--webhook-listen needs --tls-cert-file and --tls-private-key-file");
    }
    return absl::OkStatus();
  }

  absl::StatusOr<TlsPtr> LoadTls(const http::TlsFiles& files) {
    const TlsPtr& identity = identities_.emplace_back(std::make_shared<http::TlsIdentity>(files));
    NODEFIT_RETURN_IF_ERROR(identity->Reload());
    return identity;
  }

  // Null for an empty address.
  template <typename Handler>
  static absl::StatusOr<std::unique_ptr<http::Server>> Listen(const char* role,
                                                              const std::string& address,
                                                              int workers, const TlsPtr& tls,
                                                              service::Backend& backend,
                                                              const http::Limits& limits = {}) {
    if (address.empty()) return nullptr;
    std::map<std::string, metrics::Counter*> refusals;
    for (const char* limit : {"connections", "header_bytes", "request_bytes", "in_flight_bytes"}) {
      refusals[limit] = &backend.registry.counter(
          {"nodefit_limit_refusals_total", "Requests refused for passing a limit."},
          {{"limit", limit}});
    }
    NODEFIT_ASSIGN_OR_RETURN(
        std::unique_ptr<http::Server> server,
        http::Server::Listen(
            {.address = address,
             .workers = workers,
             .make_handler = [&backend] { return std::make_unique<Handler>(backend); },
             .tls = tls,
             .limits = limits,
             .on_refusal = [refusals](const char* limit) { refusals.at(limit)->Increment(); }}));
    Log(LogLevel::kInfo, "listening", {{"role", role}, {"address", server->address()}});
    return server;
  }

  service::CoreOptions options_;
  std::string listen_ = "127.0.0.1:8888";
  std::string metrics_listen_;
  std::string webhook_listen_;
  http::TlsFiles tls_;
  int workers_ = 2;
  std::string log_level_ = "info";
  std::vector<TlsPtr> identities_;
};

const bool kServeRegistered =
    RegisterCommand<ServeCommand>("serve", "Answer kube-scheduler's extender calls");

}  // namespace
}  // namespace nodefit::cmd
