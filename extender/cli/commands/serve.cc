#include <malloc.h>
#include <sys/resource.h>

#include <algorithm>
#include <csignal>
#include <memory>
#include <string>
#include <vector>

#include "extender/cli/commands/commands.h"
#include "extender/cli/commands/source_flags.h"
#include "extender/io/system/log.h"
#include "extender/serve/service.h"
#include "matcher/base/status_macros.h"

namespace nodefit::cli {
namespace {

// Must run before any thread starts, so that all inherit the blocked signals.
sigset_t PrepareProcess() {
  rlimit files{};
  if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  // glibc would keep an arena for each of up to 64 look-up threads.
  mallopt(M_ARENA_MAX, 8);
  // Left to itself, glibc raises these after one large request, and each arena then keeps up to 64
  // MB at its top, which malloc_trim() does not reach.
  mallopt(M_MMAP_THRESHOLD, 16 << 20);
  mallopt(M_TRIM_THRESHOLD, 4 << 20);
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
        options_.runtime,
        {{"--listen", &options_.listen, "ADDR",
          "For the scheduler's calls, health checks and metrics"},
         {"--metrics-listen", &options_.metrics_listen, "ADDR",
          "For health checks and metrics only"},
         {"--webhook-listen", &options_.webhook_listen, "ADDR",
          "For the admission webhook, over TLS"},
         {"--cache-dir", &options_.runtime.cache_dir, "DIR",
          "Keeps look-up results across restarts"},
         {"--tls-cert-file", &options_.tls.certificate, "FILE", "The server's certificate"},
         {"--tls-private-key-file", &options_.tls.key, "FILE", "The certificate's key"},
         {"--client-ca-file", &options_.tls.client_ca, "FILE", "Makes --listen speak mutual TLS"},
         {"--trust-any-caller", &options_.trust_any_caller, "",
          "Allows --listen beyond loopback without mutual TLS"},
         {"--workers", &options_.workers, "N", "Threads that answer on --listen"},
         {"--log-level", &log_level_, "LEVEL", "The least that is logged", false, kLevels}});
  }

  Result Run() override {
    const sigset_t stop_signals = PrepareProcess();
    StartServiceLog(static_cast<LogLevel>(std::find(kLevels.begin(), kLevels.end(), log_level_) -
                                          kLevels.begin()));
    NODEFIT_ASSIGN_OR_RETURN(const auto service, serve::Service::Start(options_));
    int signal = 0;
    sigwait(&stop_signals, &signal);
    Log(LogLevel::kInfo, "stopping after the calls in flight");
    return Answer::kYes;
  }

 private:
  static inline const std::vector<std::string> kLevels = {"debug", "info", "warning", "error"};

  serve::ServiceOptions options_{.version = NODEFIT_VERSION};
  std::string log_level_ = "info";
};

}  // namespace

std::unique_ptr<Command> NewServe() { return std::make_unique<ServeCommand>(); }

}  // namespace nodefit::cli
