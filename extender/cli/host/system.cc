#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "extender/cli/host/probe.h"
#include "matcher/base/status_macros.h"
#include "matcher/features/version.h"

namespace nodefit::host {
namespace {

// As Kubernetes writes a quantity: 2048 KiB is "2Mi".
std::string BinaryQuantity(int64_t kibibytes) {
  absl::string_view units = "KMGT";
  for (; kibibytes % 1024 == 0 && units.size() > 1; units.remove_prefix(1)) kibibytes /= 1024;
  return absl::StrCat(kibibytes, units.substr(0, 1), "i");
}

// NFD splits a version only if its first two parts are numbers.
void AddVersionParts(absl::string_view version, matcher::ElementList& attributes) {
  const std::vector<std::string> parts = absl::StrSplit(version, '.');
  if (!matcher::ParseDecimal(parts[0]) || (parts.size() > 1 && !matcher::ParseDecimal(parts[1]))) {
    return;
  }
  attributes.emplace_back("VERSION_ID.major", parts[0]);
  if (parts.size() > 1) attributes.emplace_back("VERSION_ID.minor", parts[1]);
}

}  // namespace

ProbeResult ProbeNuma(const Root& root) {
  NODEFIT_ASSIGN_OR_RETURN(const std::vector<std::string> nodes,
                           root.List("/sys/bus/node/devices"));
  return Probed{{.attributes = {{{"is_numa", nodes.size() > 1 ? "true" : "false"},
                                 {"node_count", absl::StrCat(nodes.size())}}}}};
}

ProbeResult ProbeHugePages(const Root& root) {
  const std::string folder = "/sys/kernel/mm/hugepages";
  std::vector<std::string> sizes;
  // Where sysfs shows memory management but not this, the kernel has no huge pages.
  if (root.Exists(folder) || !root.Exists("/sys/kernel/mm")) {
    NODEFIT_ASSIGN_OR_RETURN(sizes, root.List(folder));
  }
  matcher::ElementList attributes;
  bool enabled = false;
  for (const std::string& name : sizes) {
    const std::optional<int64_t> size =
        matcher::ParseDecimal(absl::StripSuffix(absl::StripPrefix(name, "hugepages-"), "kB"));
    if (!size) continue;
    NODEFIT_ASSIGN_OR_RETURN(const std::string count,
                             root.Read(absl::StrCat(folder, "/", name, "/nr_hugepages")));
    attributes.emplace_back("hugepages-" + BinaryQuantity(*size), count);
    enabled |= matcher::ParseDecimal(count).value_or(0) > 0;
  }
  attributes.emplace_back("enabled", enabled ? "true" : "false");
  return Probed{{.attributes = std::move(attributes)}};
}

ProbeResult ProbeOsRelease(const Root& root) {
  NODEFIT_ASSIGN_OR_RETURN(const std::string text,
                           root.ReadFirst({"/etc/os-release", "/usr/lib/os-release"}));
  matcher::ElementList attributes;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    std::pair<absl::string_view, absl::string_view> field =
        absl::StrSplit(absl::StripAsciiWhitespace(line), absl::MaxSplits('=', 1));
    if (field.second.empty() || absl::StartsWith(field.first, "#")) continue;
    for (const char* quote : {"\"", "'"}) {
      if (absl::ConsumePrefix(&field.second, quote)) absl::ConsumeSuffix(&field.second, quote);
    }
    attributes.emplace_back(field.first, field.second);
    if (field.first == "VERSION_ID") AddVersionParts(field.second, attributes);
  }
  return Probed{{.attributes = std::move(attributes)}};
}

ProbeResult ProbeDmi(const Root& root) {
  const std::string folder = "/sys/devices/virtual/dmi/id/";
  NODEFIT_RETURN_IF_ERROR(root.List(folder).status());
  Probed probed;
  matcher::ElementList& attributes = probed.draft.attributes.emplace();
  for (const char* name : {"sys_vendor", "product_name"}) {
    if (const absl::StatusOr<std::string> text = root.Read(folder + name); text.ok()) {
      attributes.emplace_back(name, *text);
    } else {
      probed.unseen.emplace_back(name);
    }
  }
  return probed;
}

}  // namespace nodefit::host
