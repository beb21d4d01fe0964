#include "matcher/profile/machine.h"

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "matcher/features/names.h"
#include "matcher/features/x86_levels.h"
#include "matcher/needs/checks.h"
#include "matcher/profile/evidence_json.h"

namespace nodefit::profile {
namespace {

using matcher::CpuLevel;
using matcher::Feature;

constexpr absl::string_view kKernelConfig = "kernel.config";
constexpr absl::string_view kHugePages = "memory.hugepages";
constexpr absl::string_view kEnabledModules = "kernel.enabledmodule";
constexpr absl::string_view kLoadedModules = "kernel.loadedmodule";

bool IsThere(const Feature* feature) { return feature != nullptr && feature != Feature::Unknown(); }

bool HasFlag(const Feature* feature, absl::string_view flag) {
  return IsThere(feature) && feature->flags().IndexOf(flag).has_value();
}

absl::string_view AttributeOf(const Feature* feature, absl::string_view name) {
  return IsThere(feature) ? feature->attributes().Get(name) : "";
}

// Every x86-64 CPU has level 1, so a list of flags that lacks it is incomplete.
std::optional<CpuLevel> LevelOfFlags(const Feature* flags) {
  const auto has_level = [flags](int level) {
    return HasFlag(flags, matcher::X86LevelName(level));
  };
  if (has_level(4)) return CpuLevel::kV4;
  if (has_level(3)) return CpuLevel::kV3;
  if (has_level(2)) return HasFlag(flags, "AVX") ? CpuLevel::kAvx : CpuLevel::kV2;
  if (has_level(1)) return CpuLevel::kBaseline;
  return std::nullopt;
}

bool RunsGpuCode(int capability, const Demands& demands) {
  const auto in_family = [capability](const matcher::NvidiaTarget& target) {
    if (target.suffix == 'a') return capability == target.capability;
    return capability / 10 == target.capability / 10 && capability >= target.capability;
  };
  const auto compiles = [&](const matcher::NvidiaTarget& target) {
    return target.suffix == 0 ? capability >= target.capability : in_family(target);
  };
  return std::ranges::any_of(demands.sass, in_family) || std::ranges::any_of(demands.ptx, compiles);
}

std::string DescribeGpuCode(const Demands& demands) {
  std::string text = "a GPU for";
  for (const auto& [kind, targets] : {std::pair(" SASS", &demands.sass), {" PTX", &demands.ptx}}) {
    if (!targets->empty()) text += kind;
    for (const matcher::NvidiaTarget& each : *targets) absl::StrAppend(&text, " ", each.Name());
  }
  return text;
}

class DemandsRequirement : public matcher::Check {
 public:
  explicit DemandsRequirement(Demands demands) : demands_(std::move(demands)) {}

  std::string Key() const override { return "programs " + Describe(); }
  std::string Describe() const override { return profile::Describe(demands_); }
  doc::Value ToValue() const override {
    return matcher::CheckOfKind("programs").Set("needs", DemandsAsValue(demands_));
  }

  std::vector<std::string> Features() const override {
    std::vector<std::string> names = {std::string(matcher::kPlatformFeature)};
    const auto add = [&names](bool is_asked, absl::string_view name) {
      if (is_asked) names.emplace_back(name);
    };
    add(demands_.level != CpuLevel::kBaseline || demands_.arm64_atomics, matcher::kCpuFlags);
    add(demands_.max_page_size != kLargestPageSize, kKernelConfig);
    add(demands_.HasGpuCode(), matcher::kNodeLabels);
    add(demands_.huge_pages, kHugePages);
    add(demands_.rdma, kEnabledModules);
    add(demands_.rdma, kLoadedModules);
    return names;
  }

  matcher::Outcome Evaluate(matcher::Inputs inputs, matcher::WorkMeter& /*meter*/,
                            matcher::TermMemo& /*memo*/) const override {
    const std::vector<std::string> names = Features();
    const auto input = [&](absl::string_view name) {
      const auto found = std::find(names.begin(), names.end(), name);
      return found != names.end() ? inputs[found - names.begin()] : Feature::Unknown();
    };
    return Machine::Of(input).Judge(demands_);
  }

 private:
  Demands demands_;
};

}  // namespace

Machine Machine::Of(absl::FunctionRef<const Feature*(absl::string_view)> input) {
  Machine machine{matcher::PlatformOf(*input(matcher::kPlatformFeature)).WithoutBuild()};
  const Feature* flags = input(matcher::kCpuFlags);
  if (machine.platform.architecture == "amd64") machine.level = LevelOfFlags(flags);
  if (machine.platform.architecture == "arm64") {
    if (IsThere(flags) && flags->flags().size() != 0)
      machine.arm64_atomics = HasFlag(flags, "ATOMICS");
    for (const uint32_t size : {4096, 16384, 65536}) {
      if (AttributeOf(input(kKernelConfig), absl::StrCat("ARM64_", size >> 10, "K_PAGES")) == "y")
        machine.page_size = size;
    }
  }
  const Feature* labels = input(matcher::kNodeLabels);
  if (uint32_t major = 0, minor = 0;
      absl::SimpleAtoi(AttributeOf(labels, "nvidia.com/gpu.compute.major"), &major) &&
      absl::SimpleAtoi(AttributeOf(labels, "nvidia.com/gpu.compute.minor"), &minor) &&
      major < 1000 && minor < 10) {
    machine.gpu_capability = static_cast<int>(10 * major + minor);
  }
  if (const Feature* pages = input(kHugePages); IsThere(pages))
    machine.huge_pages = AttributeOf(pages, "enabled") == "true";
  if (const Feature* loaded = input(kLoadedModules); IsThere(loaded))
    machine.rdma = HasFlag(loaded, "ib_uverbs") || HasFlag(input(kEnabledModules), "ib_uverbs");
  return machine;
}

matcher::Outcome Machine::Judge(const Demands& demands) const {
  const auto lacks = [](const std::string& has, const Demands& unmet,
                        matcher::Reason reason = matcher::Reason::kInferred) {
    return matcher::Outcome{
        .reason = reason, .text = has + ", but", .demand = "needs " + Describe(unmet)};
  };
  if (!demands.architecture.empty() && platform.known() &&
      !RunsNatively(platform.architecture, demands.architecture)) {
    return lacks("are " + platform.architecture, {.architecture = demands.architecture},
                 matcher::Reason::kPlatform);
  }
  if (level && *level < demands.level) {
    return lacks(absl::StrCat("have an ", matcher::CpuLevelName(*level), " CPU"),
                 {.level = demands.level});
  }
  if (demands.arm64_atomics && arm64_atomics == false)
    return lacks("have an Armv8.0 CPU", {.arm64_atomics = true});
  if (page_size > demands.max_page_size) {
    return lacks(absl::StrCat("have pages of ", page_size >> 10, " KiB"),
                 {.max_page_size = demands.max_page_size});
  }
  if (demands.HasGpuCode() && gpu_capability != 0 && !RunsGpuCode(gpu_capability, demands)) {
    return lacks(
        absl::StrCat("have compute capability ", gpu_capability / 10, ".", gpu_capability % 10),
        {.sass = demands.sass, .ptx = demands.ptx});
  }
  if (demands.huge_pages && huge_pages == false)
    return lacks("have no huge pages", {.huge_pages = true});
  if (demands.rdma && rdma == false) return lacks("lack the module ib_uverbs", {.rdma = true});
  return {.fits = true};
}

bool RunsNatively(absl::string_view machine, absl::string_view program) {
  return machine == program ||
         matcher::Platform::Of("linux", machine).Fallback().architecture == program;
}

std::string Describe(const Demands& demands) {
  std::vector<std::string> parts;
  if (!demands.architecture.empty()) parts.push_back(demands.architecture);
  if (demands.level != CpuLevel::kBaseline)
    parts.emplace_back(matcher::CpuLevelName(demands.level));
  if (demands.arm64_atomics) parts.emplace_back("Armv8.1 atomics");
  if (demands.max_page_size != kLargestPageSize)
    parts.push_back(absl::StrCat("pages of at most ", demands.max_page_size >> 10, " KiB"));
  if (demands.HasGpuCode()) parts.push_back(DescribeGpuCode(demands));
  if (demands.huge_pages) parts.emplace_back("huge pages");
  if (demands.rdma) parts.emplace_back("RDMA");
  return absl::StrJoin(parts, " and ");
}

matcher::CheckPtr DemandsCheck(Demands demands) {
  return std::make_shared<DemandsRequirement>(std::move(demands));
}

}  // namespace nodefit::profile
