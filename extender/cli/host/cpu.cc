#include <map>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "extender/cli/host/probe.h"
#include "matcher/base/status_macros.h"
#include "matcher/catalog/cpu_flags.h"

namespace nodefit::host {
namespace {

using CpuInfo = std::map<std::string, std::string>;

// The first value of each field, which is the first processor's.
absl::StatusOr<CpuInfo> ReadCpuInfo(const Root& root) {
  NODEFIT_ASSIGN_OR_RETURN(const std::string text, root.Read("/proc/cpuinfo"));
  CpuInfo info;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    const std::pair<absl::string_view, absl::string_view> field =
        absl::StrSplit(line, absl::MaxSplits(':', 1));
    info.emplace(absl::StripAsciiWhitespace(field.first), absl::StripAsciiWhitespace(field.second));
  }
  return info;
}

}  // namespace

ProbeResult ProbeCpuFlags(const Root& root) {
  NODEFIT_ASSIGN_OR_RETURN(CpuInfo info, ReadCpuInfo(root));
  Probed probed;
  matcher::ElementList& flags = probed.draft.flags.emplace();
  if (info.contains("flags")) {
    const std::set<std::string> shown = absl::StrSplit(info["flags"], ' ');
    for (const matcher::CpuFlag& flag : matcher::X86Flags()) {
      if (flag.linux_name.empty()) {
        probed.unseen.push_back(flag.name);
      } else if (shown.contains(flag.linux_name)) {
        flags.emplace_back(flag.name, "");
      }
    }
  } else if (info.contains("Features")) {
    for (const absl::string_view flag : absl::StrSplit(info["Features"], ' ', absl::SkipEmpty())) {
      flags.emplace_back(matcher::Arm64FlagName(flag), "");
    }
  } else {
    return absl::UnimplementedError("/proc/cpuinfo lists the flags of neither x86 nor Arm");
  }
  return probed;
}

ProbeResult ProbeCpuModel(const Root& root) {
  NODEFIT_ASSIGN_OR_RETURN(CpuInfo info, ReadCpuInfo(root));
  if (!info.contains("cpu family") || !info.contains("model")) {
    return absl::UnimplementedError("nodefit reads the model of x86 processors only");
  }
  Probed probed{.draft = {.attributes = {{{"family", info["cpu family"]}, {"id", info["model"]}}}},
                .unseen = {"hypervisor"}};
  const CpuInfo vendors = {{"GenuineIntel", "Intel"},
                           {"AuthenticAMD", "AMD"},
                           {"HygonGenuine", "Hygon"},
                           {"CentaurHauls", "VIA"}};
  if (const auto vendor = vendors.find(info["vendor_id"]); vendor != vendors.end()) {
    probed.draft.attributes->emplace_back("vendor_id", vendor->second);
  } else {
    probed.unseen.emplace_back("vendor_id");
  }
  return probed;
}

}  // namespace nodefit::host
