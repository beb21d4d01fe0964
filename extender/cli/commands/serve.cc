#include "extender/cli/commands/commands.h"
#include "extender/cli/commands/service_process.h"
#include "extender/cli/commands/source_flags.h"
#include "extender/io/system/log.h"
#include "extender/serve/service.h"
#include "matcher/base/status_macros.h"

namespace nodefit::cli {
namespace {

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
         {"--webhook-configuration", &options_.webhook_configuration, "NAME",
          "Makes a certificate, and has the webhook configurations of this name trust it"},
         {"--webhook-host", &options_.webhook_host, "HOST", "The name in that certificate"},
         {"--certificate-lifetime", &options_.certificate_lifetime, "TIME",
          "Of that certificate, which is renewed at half of it"},
         {"--cache-dir", &options_.runtime.cache_dir, "DIR",
          "Keeps look-up results across restarts"},
         {"--tls-cert-file", &options_.tls.certificate, "FILE", "The server's certificate"},
         {"--tls-private-key-file", &options_.tls.key, "FILE", "The certificate's key"},
         {"--client-ca-file", &options_.tls.client_ca, "FILE", "Makes --listen speak mutual TLS"},
         {"--trust-any-caller", &options_.trust_any_caller, "",
          "Allows --listen beyond loopback without mutual TLS"},
         {"--workers", &options_.workers, "N", "Threads that answer on --listen"},
         process_.LogLevelFlag()});
  }

  Result Run() override {
    process_.Prepare();
    NODEFIT_ASSIGN_OR_RETURN(const auto service, serve::Service::Start(options_));
    process_.AwaitStop();
    Log(LogLevel::kInfo, "stopping after the calls in flight");
    return Answer::kYes;
  }

 private:
  serve::ServiceOptions options_{.version = NODEFIT_VERSION};
  ServiceProcess process_;
};

}  // namespace

std::unique_ptr<Command> NewServe() { return std::make_unique<ServeCommand>(); }

}  // namespace nodefit::cli
