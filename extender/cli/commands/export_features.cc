#include <iostream>

#include "extender/cli/commands/commands.h"
#include "extender/cli/commands/output.h"
#include "extender/cli/host/discovery.h"
#include "matcher/base/status_macros.h"

namespace nodefit::cli {
namespace {

class ExportFeaturesCommand : public Command {
 public:
  std::vector<Flag> Flags() override {
    return {{"--root", &root_, "DIR", "Where the host's /proc, /sys, /etc, /boot and /lib are"},
            output_.AsFlag({"json", "yaml"})};
  }

  Result Run() override {
    NODEFIT_ASSIGN_OR_RETURN(const host::Inventory inventory, host::Discover(root_));
    for (const auto& [feature, cause] : inventory.undiscovered) {
      std::cerr << "nodefit: cannot discover " << feature << ": " << cause << "\n";
    }
    if (inventory.features.features().empty()) return absl::NotFoundError("discovered nothing");
    output_.Print(host::InventoryToValue(inventory));
    return Answer::kYes;
  }

 private:
  std::string root_ = "/";
  Output output_;
};

}  // namespace

std::unique_ptr<Command> NewExportFeatures() { return std::make_unique<ExportFeaturesCommand>(); }

}  // namespace nodefit::cli
