#include "matcher/infer/pod_facts.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "absl/types/span.h"
#include "matcher/needs/image_config.h"

namespace nodefit::matcher {
namespace {

using doc::Value;

// Other resources under nvidia.com/ are network cards.
bool IsGpuResource(absl::string_view name) {
  if (absl::ConsumePrefix(&name, kDeviceClassResourcePrefix)) {
    return IsGpuDeviceClass(name);
  }
  return absl::StartsWith(name, "nvidia.com/gpu") || absl::StartsWith(name, "nvidia.com/mig-");
}

// The API server insists on a limit for each.
bool RequestsGpu(const Value& container) {
  for (const char* key : {"limits", "requests"}) {
    for (const Value& amount : container["resources"][key].members()) {
      const bool is_gpu = IsGpuResource(amount.key());
      if (is_gpu && amount.text().find_first_of("123456789") != std::string::npos) return true;
    }
  }
  return false;
}

absl::Span<const Value> FirstClaims(const Value& list) {
  return absl::MakeConstSpan(list.items()).subspan(0, PodFacts::kMaxClaims);
}

std::vector<DeviceClaim> ClaimsOf(const Value& container, const Value& spec) {
  constexpr size_t kLongestName = 253;
  std::vector<DeviceClaim> claims;
  for (const Value& used : FirstClaims(container["resources"]["claims"])) {
    for (const Value& source : FirstClaims(spec["resourceClaims"])) {
      if (source["name"].text() != used["name"].text()) continue;
      const std::string& claim = source["resourceClaimName"].text();
      const std::string& name = claim.empty() ? source["resourceClaimTemplateName"].text() : claim;
      claims.push_back({claim.empty(), name.substr(0, kLongestName), used["request"].text()});
      break;
    }
  }
  return claims;
}

// `source` is an item of envFrom, all of whose variables get its prefix.
bool MaySetCudaVariable(const Value& source) {
  const std::string& prefix = source["prefix"].text();
  return absl::StartsWith(prefix, kNvidiaRequirePrefix) ||
         absl::StartsWith(kNvidiaRequirePrefix, prefix) ||
         absl::StartsWith(kNvidiaDisableRequire, prefix) || absl::StartsWith(kCudaVersion, prefix);
}

ContainerFacts ReadContainer(const Value& container, const Value& spec) {
  ContainerFacts facts{.image = container["image"].text(),
                       .command = ProgramOf(container["command"]),
                       .argument = ProgramOf(container["args"]),
                       .run = profile::Command::Of(container),
                       .requests_gpu = RequestsGpu(container),
                       .claims = ClaimsOf(container, spec)};
  if (!facts.requests_gpu && facts.claims.empty()) return facts;
  for (const Value& variable : container["env"].items()) {
    const std::string& name = variable["name"].text();
    if (!IsCudaVariable(name)) continue;
    const std::string& value = variable["value"].text();
    // The kubelet replaces $(NAME) with another variable's value.
    const bool shown = variable["valueFrom"].is_null() && !absl::StrContains(value, "$(");
    facts.cuda_variables[name] = shown ? std::optional(value) : std::nullopt;
  }
  const std::vector<Value>& sources = container["envFrom"].items();
  facts.has_hidden_variables = std::any_of(sources.begin(), sources.end(), MaySetCudaVariable);
  return facts;
}

bool IsHostProcess(const Value& holder) {
  return holder["securityContext"]["windowsOptions"]["hostProcess"].AsBool() == true;
}

}  // namespace

bool IsGpuDeviceClass(absl::string_view name) {
  return name == "gpu.nvidia.com" || name == "mig.nvidia.com";
}

PodFacts PodFacts::From(const Value& spec) {
  PodFacts facts{.has_runtime_class = !spec["runtimeClassName"].text().empty(),
                 .is_host_process = IsHostProcess(spec),
                 .needs_user_namespace = spec["hostUsers"].AsBool() == false};
  for (const char* key : {"containers", "initContainers"}) {
    for (const Value& container : spec[key].items()) {
      facts.is_host_process |= IsHostProcess(container);
      for (const Value& mount : container["volumeMounts"].items()) {
        facts.needs_recursive_read_only |= mount["recursiveReadOnly"].text() == "Enabled";
      }
      if (facts.containers.size() < kMaxContainers) {
        facts.containers.push_back(ReadContainer(container, spec));
      }
    }
  }
  return facts;
}

}  // namespace nodefit::matcher
