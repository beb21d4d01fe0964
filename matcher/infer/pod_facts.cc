#include "matcher/infer/pod_facts.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/string_view.h"
#include "matcher/needs/image_config.h"

namespace nodefit::matcher {
namespace {

using doc::Value;

// Other resources under nvidia.com/ are network cards. The API server insists on a limit for each.
bool RequestsGpu(const Value& container) {
  for (const char* key : {"limits", "requests"}) {
    for (const Value& amount : container["resources"][key].members()) {
      const bool is_gpu = absl::StartsWith(amount.key(), "nvidia.com/gpu") ||
                          absl::StartsWith(amount.key(), "nvidia.com/mig-");
      if (is_gpu && amount.text().find_first_of("123456789") != std::string::npos) return true;
    }
  }
  return false;
}

// `source` is an item of envFrom, all of whose variables get its prefix.
bool MaySetCudaVariable(const Value& source) {
  const std::string& prefix = source["prefix"].text();
  return absl::StartsWith(prefix, kNvidiaRequirePrefix) ||
         absl::StartsWith(kNvidiaRequirePrefix, prefix) ||
         absl::StartsWith(kNvidiaDisableRequire, prefix) || absl::StartsWith(kCudaVersion, prefix);
}

ContainerFacts ReadContainer(const Value& container) {
  ContainerFacts facts{.image = container["image"].text(),
                       .command = ProgramOf(container["command"]),
                       .argument = ProgramOf(container["args"]),
                       .requests_gpu = RequestsGpu(container)};
  if (!facts.requests_gpu) return facts;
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
        facts.containers.push_back(ReadContainer(container));
      }
    }
  }
  return facts;
}

}  // namespace nodefit::matcher
