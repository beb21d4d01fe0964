#include <iostream>
#include <memory>
#include <string>
#include <vector>

#include "extender/cli/commands/commands.h"
#include "extender/cli/commands/output.h"
#include "extender/cli/commands/source_flags.h"
#include "extender/steering/upkeep/status.h"
#include "extender/steering/upkeep/upkeep.h"
#include "matcher/base/status_macros.h"

namespace nodefit::cmd {
namespace {

// What the three `nodefit steering` commands share.
class SteeringCommand : public Command {
 public:
  std::vector<Flag> Flags() override {
    return {KubeconfigFlag(&kubeconfig_), ContextFlag(&context_)};
  }

  Result Run() override {
    NODEFIT_ASSIGN_OR_RETURN(const auto api, kube::ApiClient::Connect(kubeconfig_, context_));
    return RunOn(*api);
  }

 protected:
  virtual Result RunOn(kube::ApiClient& api) = 0;

  static Flag HomeFlag(std::string* ns) {
    return NamespaceFlag(ns,
                         "That of steering's Lease and ConfigMaps; by default all are searched");
  }

  // Prints each change that `upkeep` makes.
  static Result Report(absl::FunctionRef<absl::Status(reports::UpkeepLog)> upkeep,
                       const char* if_none) {
    bool changed = false;
    NODEFIT_RETURN_IF_ERROR(upkeep([&changed](const std::string& line) {
      std::cout << line << "\n" << std::flush;
      changed = true;
    }));
    if (!changed) std::cout << if_none << "\n";
    return Answer::kYes;
  }

 private:
  std::string kubeconfig_;
  std::string context_;
};

class SteeringStatusCommand : public SteeringCommand {
  std::vector<Flag> Flags() override {
    std::vector<Flag> flags = SteeringCommand::Flags();
    flags.insert(flags.begin(), {HomeFlag(&ns_), output_.AsFlag()});
    return flags;
  }

  Result RunOn(kube::ApiClient& api) override {
    NODEFIT_ASSIGN_OR_RETURN(const auto status, reports::SteeringStatus::Read(api, ns_));
    if (output_.is_data()) {
      output_.Print(status.AsValue());
    } else {
      std::cout << status.AsText();
    }
    return AnswerOf(!status.leader.empty() && status.problems.empty());
  }

  std::string ns_;
  Output output_;
};

class SteeringReleaseCommand : public SteeringCommand {
  Result RunOn(kube::ApiClient& api) override {
    return Report([&](reports::UpkeepLog log) { return reports::ReleaseSteering(api, log); },
                  "No Pod has nodefit's gate, and no node its taint.");
  }
};

class SteeringCleanCommand : public SteeringCommand {
  std::vector<Flag> Flags() override {
    std::vector<Flag> flags = SteeringCommand::Flags();
    flags.insert(flags.begin(), HomeFlag(&ns_));
    return flags;
  }

  Result RunOn(kube::ApiClient& api) override {
    return Report([&](reports::UpkeepLog log) { return reports::CleanSteering(api, ns_, log); },
                  "No label of steering's is unused.");
  }

  std::string ns_;
};

}  // namespace

std::unique_ptr<Command> NewSteeringClean() { return std::make_unique<SteeringCleanCommand>(); }
std::unique_ptr<Command> NewSteeringRelease() { return std::make_unique<SteeringReleaseCommand>(); }
std::unique_ptr<Command> NewSteeringStatus() { return std::make_unique<SteeringStatusCommand>(); }

}  // namespace nodefit::cmd
