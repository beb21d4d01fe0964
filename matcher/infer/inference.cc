#include "matcher/infer/inference.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "matcher/base/text.h"
#include "matcher/infer/cuda_demands.h"
#include "matcher/infer/cuda_rule.h"
#include "matcher/infer/inferred_checks.h"
#include "matcher/infer/node_facts.h"
#include "matcher/needs/checks.h"

namespace nodefit::matcher {
namespace {

bool IsLinuxOn(const Platform& platform, absl::string_view architecture) {
  return platform.os == "linux" && platform.architecture == architecture;
}

// As in Kubernetes: `command` replaces Entrypoint and Cmd, and `args` replace only Cmd.
bool StartsWithShell(const ContainerFacts& container, const ImageConfig& image) {
  constexpr auto kShells = std::to_array<absl::string_view>(
      {"sh", "bash", "/bin/sh", "/bin/bash", "/usr/bin/sh", "/usr/bin/bash"});
  for (const std::string* program :
       {&container.command, &image.entrypoint, &container.argument, &image.command}) {
    if (!program->empty()) return std::count(kShells.begin(), kShells.end(), *program) != 0;
  }
  return false;
}

size_t CudaBytesOf(const ContainerFacts& container) {
  size_t bytes = 0;
  for (const auto& [name, value] : container.cuda_variables) {
    bytes += name.size() + (value ? value->size() : 0);
  }
  return bytes;
}

}  // namespace

std::string ImageWarning::ToString() const {
  return absl::StrCat("Image ", Printable(image, 400), ": ", text);
}

void Inference::AddRuntimeNeeds() {
  // Which handler a RuntimeClass names is not known here, so any may be the one.
  const auto add = [this](const char* ability, const char* field) {
    needs_.push_back({RuntimeCheck(ability, field, pod_.has_runtime_class), Origin::kRuntime});
  };
  if (pod_.needs_user_namespace) add(kUserNamespaces, "hostUsers: false");
  if (pod_.needs_recursive_read_only) add(kRecursiveReadOnlyMounts, "recursiveReadOnly: Enabled");
}

void Inference::AddImageNeeds(const std::string& name, const ImageNeeds& image,
                              absl::Span<const Platform> left_out) {
  Subject subject{name, image};
  for (const Build& build : image.builds) {
    if (!left_out.empty() &&
        std::count(left_out.begin(), left_out.end(), build.platform.WithoutBuild()) != 0) {
      continue;
    }
    subject.builds.push_back(&build);
    if (options_.check_platform) AddVariant(subject, build);
    if (HasConfig(build)) AddBaseImage(subject, build);
    if (!build.config_problem.empty() && options_.node_platforms.Contains(build.platform)) {
      Warn(subject,
           absl::StrCat("nothing is inferred from its config for ", build.platform.ToString(),
                        ", which could not be read: ", Printable(build.config_problem, 400)));
    }
  }
  if (options_.check_platform && !pod_.is_host_process) AddWindowsBuilds(subject);
  if (options_.cuda == CudaMode::kOff) return;
  for (auto each = pod_.containers.begin(); each != pod_.containers.end(); ++each) {
    // Without a GPU request, the node's default runtime decides whether anything is checked.
    if (!each->requests_gpu || each->image != name) continue;
    const auto asks_the_same = [&](const ContainerFacts& earlier) {
      return earlier.requests_gpu && earlier.image == name &&
             earlier.has_hidden_variables == each->has_hidden_variables &&
             earlier.cuda_variables == each->cuda_variables;
    };
    if (std::none_of(pod_.containers.begin(), each, asks_the_same)) AddCuda(subject, *each);
  }
}

void Inference::AddWindowsBuilds(const Subject& subject) {
  std::map<Platform, std::vector<Platform>> builds;
  for (const Build* build : subject.builds) {
    if (build->platform.os != "windows") continue;
    builds[build->platform.WithoutBuild()].push_back(build->platform);
  }
  std::map<Platform, CheckPtr> checks;
  for (auto& [platform, own] : builds) {
    // A manifest that names no build sorts first, and suits every node.
    if (own[0].has_windows_build()) checks[platform] = WindowsBuildCheck(std::move(own));
  }
  // A RuntimeClass may stand for Hyper-V isolation, which runs other builds too.
  Add(subject, Origin::kWindowsBuild,
      pod_.has_runtime_class ? Strength::kPreferred : Strength::kRequired, std::move(checks));
}

void Inference::AddVariant(const Subject& subject, const Build& build) {
  const std::string& variant = build.variant;
  const bool has_level =
      IsLinuxOn(build.platform, "amd64") && (variant == "v2" || variant == "v3" || variant == "v4");
  const bool is_newer_arm = IsLinuxOn(build.platform, "arm64") && !variant.empty() &&
                            !IsUsualVariant(build.platform, variant);
  if (!has_level && !is_newer_arm) return;
  const std::string name = absl::StrCat(build.platform.architecture, "/", Printable(variant));
  if (options_.node_platforms.Contains(build.platform)) {
    Warn(subject, absl::StrCat("it has ", name, " but no plain ", build.platform.architecture,
                               ", so containerd and CRI-O may not pull it on any CPU"));
  }
  // A node that cannot use the variant pulls the build for 386, if there is one.
  const std::vector<Platform>& platforms = subject.image.platforms;
  if (!has_level || std::count(platforms.begin(), platforms.end(), build.platform.Fallback()) != 0)
    return;
  Add(subject, Origin::kVariant, Strength::kRequired,
      {{build.platform, X86LevelCheck(variant[1] - '0', "the variant " + name)}});
}

// The C library of UBI 9 refuses to start below x86-64-v2, and that of UBI 10 below v3. The image's
// shell uses it for certain, but another program may be linked statically.
void Inference::AddBaseImage(const Subject& subject, const Build& build) {
  const int release = build.config->ubi_release;
  if (release < 9 || !IsLinuxOn(build.platform, "amd64")) return;
  const auto runs_shell = [&](const ContainerFacts& container) {
    return container.image == subject.name && StartsWithShell(container, *build.config);
  };
  const bool is_hard = std::any_of(pod_.containers.begin(), pod_.containers.end(), runs_shell);
  Add(subject, Origin::kBaseImage, is_hard ? Strength::kRequired : Strength::kPresumed,
      {{build.platform,
        X86LevelCheck(release == 9 ? 2 : 3, absl::StrCat("the UBI ", release, " label"))}});
}

void Inference::AddCuda(const Subject& subject, const ContainerFacts& container) {
  std::map<Platform, CheckPtr> required;
  std::map<Platform, CheckPtr> preferred;
  for (const Build* build : subject.builds) {
    if (!HasConfig(*build)) continue;
    cuda_bytes_ += build->config->CudaBytes() + CudaBytesOf(container);
    if (cuda_bytes_ > kMaxCudaBytes) {
      return Warn(subject, absl::StrCat("its CUDA variables are not checked, because the Pod's "
                                        "exceed the limit of ",
                                        kMaxCudaBytes >> 10, " KiB"));
    }
    CudaDemands found = CudaDemands::Of(*build->config, container);
    for (std::string& problem : found.problems) Warn(subject, std::move(problem));
    if (found.demands.empty()) continue;
    preferred[build->platform] = CudaCheck(found.demands, CudaTest::kScore);
    if (found.may_be_lifted || options_.cuda == CudaMode::kPrefer) continue;
    const bool exact = options_.cuda == CudaMode::kExact;
    std::erase_if(found.demands, [exact](const CudaDemand& demand) {
      return !exact && CudaRule(demand.value).MajorFloor().empty();
    });
    if (found.demands.empty()) continue;
    required[build->platform] =
        CudaCheck(std::move(found.demands), exact ? CudaTest::kExact : CudaTest::kMajorGap);
  }
  Add(subject, Origin::kCuda, Strength::kRequired, std::move(required));
  Add(subject, Origin::kCuda, Strength::kPreferred, std::move(preferred));
}

bool Inference::HasConfig(const Build& build) const {
  return build.config != nullptr && build.platform.os == "linux" &&
         options_.node_platforms.Contains(build.platform);
}

void Inference::Add(const Subject& subject, Origin origin, Strength strength,
                    std::map<Platform, CheckPtr> checks) {
  if (checks.empty()) return;
  needs_.push_back({PerPlatformCheck(std::move(checks)), origin, subject.name, strength});
}

void Inference::Warn(const Subject& subject, std::string text) {
  constexpr size_t kMaxWarnings = 16;
  ImageWarning warning{subject.name, std::move(text)};
  if (warnings_.size() < kMaxWarnings &&
      std::count(warnings_.begin(), warnings_.end(), warning) == 0) {
    warnings_.push_back(std::move(warning));
  }
}

}  // namespace nodefit::matcher
