#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "extender/cli/host/probe.h"
#include "matcher/base/status_macros.h"

namespace nodefit::host {
namespace {

// Adds those of the files in `folder` that can be read, each under its own name. Drivers refuse
// some in the normal course of things, such as the speed of a link that is down.
void AddFiles(const Root& root, const std::string& folder, std::initializer_list<const char*> files,
              matcher::ElementList& attributes) {
  for (const char* file : files) {
    const absl::StatusOr<std::string> text = root.Read(absl::StrCat(folder, "/", file));
    if (text.ok()) attributes.emplace_back(file, *text);
  }
}

ProbeResult ProbeInterfaces(const Root& root, bool physical) {
  NODEFIT_ASSIGN_OR_RETURN(const std::vector<std::string> names, root.List("/sys/class/net"));
  Probed probed;
  for (const std::string& name : names) {
    const std::string folder = "/sys/class/net/" + name;
    // The folder may hold plain files too, such as bonding_masters.
    if (!root.Exists(folder + "/.") || root.Exists(folder + "/device") != physical) continue;
    matcher::ElementList& attributes = probed.draft.instances.emplace_back();
    attributes.emplace_back("name", name);
    AddFiles(root, folder, {"operstate", "speed", "mtu"}, attributes);
    AddFiles(root, folder + "/device", {"sriov_numvfs", "sriov_totalvfs"}, attributes);
  }
  return probed;
}

// A device of class 00 leaves its class to its interfaces, and counts once for each.
std::vector<std::string> UsbClasses(const Root& root, const std::string& folder) {
  const std::string own = root.Read(folder + "/bDeviceClass").value_or("");
  if (own != "00") return {own};
  std::vector<std::string> classes;
  for (const std::string& name : root.List(folder).value_or(std::vector<std::string>())) {
    const auto text = root.Read(absl::StrCat(folder, "/", name, "/bInterfaceClass"));
    if (text.ok()) classes.push_back(*text);
  }
  return classes;
}

}  // namespace

ProbeResult ProbePci(const Root& root) {
  NODEFIT_ASSIGN_OR_RETURN(const std::vector<std::string> names, root.List("/sys/bus/pci/devices"));
  Probed probed;
  for (const std::string& name : names) {
    const std::string folder = "/sys/bus/pci/devices/" + name;
    matcher::ElementList& attributes = probed.draft.instances.emplace_back();
    for (const char* id : {"class", "vendor", "device", "subsystem_vendor", "subsystem_device"}) {
      NODEFIT_ASSIGN_OR_RETURN(const std::string text, root.Read(absl::StrCat(folder, "/", id)));
      // Four digits leave a class without its programming interface.
      attributes.emplace_back(id, absl::StripPrefix(text, "0x").substr(0, 4));
    }
    AddFiles(root, folder, {"sriov_totalvfs", "iommu_group/type", "iommu/intel-iommu/version"},
             attributes);
  }
  return probed;
}

ProbeResult ProbeUsb(const Root& root) {
  Probed probed;
  // Where sysfs shows other buses but not this one, the kernel has no USB.
  if (!root.Exists("/sys/bus/usb") && root.Exists("/sys/bus/cpu")) return probed;
  NODEFIT_ASSIGN_OR_RETURN(const std::vector<std::string> names, root.List("/sys/bus/usb/devices"));
  for (const std::string& name : names) {
    const std::string folder = "/sys/bus/usb/devices/" + name;
    if (!root.Exists(folder + "/idProduct")) continue;  // An interface.
    NODEFIT_ASSIGN_OR_RETURN(const std::string vendor, root.Read(folder + "/idVendor"));
    NODEFIT_ASSIGN_OR_RETURN(const std::string device, root.Read(folder + "/idProduct"));
    for (const std::string& each : UsbClasses(root, folder)) {
      probed.draft.instances.push_back({{"class", each}, {"vendor", vendor}, {"device", device}});
      AddFiles(root, folder, {"serial"}, probed.draft.instances.back());
    }
  }
  return probed;
}

ProbeResult ProbeNetworkDevices(const Root& root) { return ProbeInterfaces(root, true); }

ProbeResult ProbeVirtualNetwork(const Root& root) { return ProbeInterfaces(root, false); }

ProbeResult ProbeBlockDevices(const Root& root) {
  NODEFIT_ASSIGN_OR_RETURN(const std::vector<std::string> names, root.List("/sys/block"));
  Probed probed;
  for (const std::string& name : names) {
    matcher::ElementList& attributes = probed.draft.instances.emplace_back();
    attributes.emplace_back("name", name);
    AddFiles(root, absl::StrCat("/sys/block/", name, "/queue"),
             {"dax", "rotational", "nr_zones", "zoned"}, attributes);
  }
  return probed;
}

}  // namespace nodefit::host
