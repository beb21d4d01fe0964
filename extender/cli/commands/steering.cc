#include <iostream>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "extender/cli/commands/commands.h"
#include "extender/cli/commands/output.h"
#include "extender/cli/commands/source_flags.h"
#include "extender/cli/reports/table.h"
#include "extender/steering/upkeep/status.h"
#include "extender/steering/upkeep/upkeep.h"
#include "matcher/base/status_macros.h"
#include "matcher/base/text.h"

namespace nodefit::cli {
namespace {

std::string AsText(const steering::SteeringStatus& status) {
  const doc::Value all = status.AsValue();
  const std::vector<std::string> tainted = all["taintedNodes"].Texts();
  std::string text = absl::StrCat(
      "Leader:      ",
      status.leader.empty() ? "none, so no node is being labelled" : Printable(status.leader),
      "\nNodes:       ", status.nodes.size(), ", of which ", tainted.size(),
      " have the startup taint",
      tainted.empty() ? "" : ": " + Printable(absl::StrJoin(tainted, ", ")),
      "\nGated Pods:  ", status.usage.gated.size(), "\n",
      reports::TableOf(all["needs"], {{"NEED", "hash"},
                                      {"PHASE", "phase"},
                                      {"FIT", "fitNodes"},
                                      {"UNFIT", "unfitNodes"},
                                      {"USERS", "users"},
                                      {"STRENGTH", "strength"},
                                      {"ASKS FOR", "description"},
                                      {"FIRST IMAGE", "image"}}),
      reports::TableOf(
          all["samples"],
          {{"FORECAST POOL", "pool"}, {"SAMPLE NODE", "node"}, {"INSTANCE TYPE", "instanceType"}}),
      reports::TableOf(all["gatedPods"], {{"NAMESPACE", "namespace"},
                                          {"GATED POD", "name"},
                                          {"SECONDS", "ageSeconds"},
                                          {"HELD FOR", "heldFor"}}));
  for (const std::string& problem : status.problems)
    absl::StrAppend(&text, "\nUnreadable: ", problem, "\n");
  return text;
}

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
  static Result Report(absl::FunctionRef<absl::Status(steering::UpkeepLog)> upkeep,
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
    NODEFIT_ASSIGN_OR_RETURN(const auto status, steering::SteeringStatus::Read(api, ns_));
    if (output_.is_data()) {
      output_.Print(status.AsValue());
    } else {
      std::cout << AsText(status);
    }
    return AnswerOf(!status.leader.empty() && status.problems.empty());
  }

  std::string ns_;
  Output output_;
};

class SteeringReleaseCommand : public SteeringCommand {
  Result RunOn(kube::ApiClient& api) override {
    return Report([&](steering::UpkeepLog log) { return steering::ReleaseSteering(api, log); },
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
    return Report([&](steering::UpkeepLog log) { return steering::CleanSteering(api, ns_, log); },
                  "No label of steering's is unused.");
  }

  std::string ns_;
};

}  // namespace

std::unique_ptr<Command> NewSteeringClean() { return std::make_unique<SteeringCleanCommand>(); }
std::unique_ptr<Command> NewSteeringRelease() { return std::make_unique<SteeringReleaseCommand>(); }
std::unique_ptr<Command> NewSteeringStatus() { return std::make_unique<SteeringStatusCommand>(); }

}  // namespace nodefit::cli
