#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "extender/cli/host/inventory.h"

namespace nodefit::host {

// Finds, under NFD's names, the features of the Linux machine whose /proc, /sys, /etc, /boot and
// /lib are under `root`. Only reads files. What it cannot read is listed as undiscovered; it fails
// only if `root` is no folder.
absl::StatusOr<Inventory> Discover(const std::string& root);

}  // namespace nodefit::host
