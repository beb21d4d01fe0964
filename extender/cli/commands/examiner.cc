#include "extender/cli/commands/commands.h"
#include "extender/cli/commands/service_process.h"
#include "extender/cli/commands/source_flags.h"
#include "extender/serve/examiner_service.h"
#include "matcher/base/status_macros.h"

namespace nodefit::cli {
namespace {

class ExaminerCommand : public Command {
 public:
  std::vector<Flag> Flags() override {
    return {{"--cache-dir", &options_.cache_dir, "DIR", "Keeps what was read of layers"},
            {"--metrics-listen", &options_.metrics_listen, "ADDR", "For health checks and metrics"},
            process_.LogLevelFlag(),
            ConfigFlag(&options_.runtime.config_file),
            KubeconfigFlag(&options_.runtime.kubeconfig),
            ContextFlag(&options_.runtime.context)};
  }

  Result Run() override {
    process_.Prepare();
    NODEFIT_ASSIGN_OR_RETURN(const auto service, serve::ExaminerService::Start(options_));
    process_.AwaitStop();
    Log(LogLevel::kInfo, "stopping");
    return Answer::kYes;
  }

 private:
  serve::ExaminerOptions options_{.version = NODEFIT_VERSION};
  ServiceProcess process_;
};

}  // namespace

std::unique_ptr<Command> NewExaminer() { return std::make_unique<ExaminerCommand>(); }

}  // namespace nodefit::cli
