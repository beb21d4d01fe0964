#include "matcher/catalog/modules.h"

#include <algorithm>
#include <array>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"

namespace nodefit::matcher {

bool IsOutOfTreeModule(absl::string_view name) {
  return absl::StartsWith(name, "nvidia") || name == "igb_uio" || name == "gdrdrv";
}

std::string FileNameOfModule(absl::string_view name) {
  constexpr auto kFamilies =
      std::to_array<absl::string_view>({"dm_", "ehci_", "i2c_", "kvm_", "md_mod", "nvme_", "snd_",
                                        "usb_storage", "vfio_pci", "xhci_"});
  const bool has_dashes =
      std::any_of(kFamilies.begin(), kFamilies.end(),
                  [name](absl::string_view family) { return absl::StartsWith(name, family); });
  return has_dashes ? absl::StrReplaceAll(name, {{"_", "-"}}) : std::string(name);
}

}  // namespace nodefit::matcher
