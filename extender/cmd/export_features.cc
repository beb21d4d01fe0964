#include <iostream>

#include "extender/cmd/command.h"
#include "extender/host/discovery.h"
#include "matcher/doc/json.h"
#include "matcher/doc/status_macros.h"

namespace nodefit::cmd {
namespace {

class ExportFeaturesCommand : public Command {
 public:
  std::vector<Flag> Flags() override {
    return {{"--root", &root_, "DIR", "Where the host's /proc, /sys, /etc, /boot and /lib are"}};
  }

  Result Run() override {
    NODEFIT_ASSIGN_OR_RETURN(const host::Inventory inventory, host::Discover(root_));
    for (const auto& [feature, cause] : inventory.undiscovered) {
      std::cerr << "nodefit: cannot discover " << feature << ": " << cause << "\n";
    }
    if (inventory.features.features().empty()) return absl::NotFoundError("discovered nothing");
    std::cout << doc::ToPrettyJson(host::InventoryToValue(inventory));
    return Answer::kYes;
  }

 private:
  std::string root_ = "/";
};

[[maybe_unused]] const bool kExportFeaturesRegistered = RegisterCommand<ExportFeaturesCommand>(
    "export-features", "Print this machine's features under NFD's names");

}  // namespace
}  // namespace nodefit::cmd
