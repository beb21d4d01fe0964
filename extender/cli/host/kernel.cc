#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "extender/cli/host/probe.h"
#include "matcher/base/status_macros.h"

namespace nodefit::host {
namespace {

absl::StatusOr<std::string> KernelRelease(const Root& root) {
  return root.Read("/proc/sys/kernel/osrelease");
}

// A kernel that cannot load modules has no /proc/modules, but neither have some sandboxes.
bool LacksModuleSupport(const Root& root) {
  const ProbeResult config = ProbeKernelConfig(root);
  return config.ok() &&
         std::none_of(config->draft.attributes->begin(), config->draft.attributes->end(),
                      [](const auto& option) { return option.first == "MODULES"; });
}

}  // namespace

// FeatureSet::ForNode() adds major, minor and revision.
ProbeResult ProbeKernelVersion(const Root& root) {
  NODEFIT_ASSIGN_OR_RETURN(std::string full, KernelRelease(root));
  // NFD makes it fit for a label's value.
  for (char& c : full) {
    if (!absl::ascii_isalnum(c) && c != '-' && c != '.') c = '_';
  }
  full.erase(full.find_last_not_of("-_.") + 1);
  return Probed{{.attributes = matcher::ElementList{{"full", full}}}};
}

ProbeResult ProbeKernelConfig(const Root& root) {
  std::vector<std::string> paths = {"/proc/config.gz"};
  if (const absl::StatusOr<std::string> release = KernelRelease(root); release.ok()) {
    for (const char* pattern :
         {"/boot/config-*", "/usr/lib/modules/*/config", "/usr/lib/ostree-boot/config-*",
          "/usr/lib/kernel/config-*", "/usr/src/linux-*/.config",
          "/usr/src/linux-headers-*/.config", "/lib/modules/*/build/.config"}) {
      paths.push_back(absl::StrReplaceAll(pattern, {{"*", *release}}));
    }
  }
  NODEFIT_ASSIGN_OR_RETURN(const std::string text, root.ReadFirst(paths));
  matcher::ElementList options;
  for (absl::string_view line : absl::StrSplit(text, '\n')) {
    if (!absl::ConsumePrefix(&line, "CONFIG_")) continue;
    const std::pair<absl::string_view, absl::string_view> option =
        absl::StrSplit(line, absl::MaxSplits('=', 1));
    options.emplace_back(option.first,
                         absl::StripSuffix(absl::StripPrefix(option.second, "\""), "\""));
  }
  if (options.empty()) return absl::DataLossError("the kernel's config file has no options");
  return Probed{{.attributes = std::move(options)}};
}

ProbeResult ProbeLoadedModules(const Root& root) {
  const absl::StatusOr<std::string> text = root.Read("/proc/modules");
  matcher::ElementList modules;
  if (text.ok()) {
    for (const absl::string_view line : absl::StrSplit(*text, '\n', absl::SkipEmpty())) {
      modules.emplace_back(line.substr(0, line.find(' ')), "");
    }
  } else if (!LacksModuleSupport(root)) {
    return text.status();
  }
  return Probed{{.flags = std::move(modules)}};
}

ProbeResult ProbeEnabledModules(const Root& root) {
  NODEFIT_ASSIGN_OR_RETURN(Probed probed, ProbeLoadedModules(root));
  NODEFIT_ASSIGN_OR_RETURN(const std::string release, KernelRelease(root));
  const std::string file = "/lib/modules/" + release + "/modules.builtin";
  NODEFIT_ASSIGN_OR_RETURN(const std::string text, root.ReadFirst({file, "/usr" + file}));
  for (absl::string_view path : absl::StrSplit(text, '\n', absl::SkipEmpty())) {
    path.remove_prefix(path.rfind('/') + 1);
    probed.draft.flags->emplace_back(
        absl::StrReplaceAll(absl::StripSuffix(path, ".ko"), {{"-", "_"}}), "");
  }
  return probed;
}

}  // namespace nodefit::host
