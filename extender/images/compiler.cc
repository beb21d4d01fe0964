#include "extender/images/compiler.h"

#include <set>

#include "extender/base/digest.h"
#include "matcher/doc/status_macros.h"
#include "matcher/spec/parse.h"

namespace nodefit::images {

absl::StatusOr<ProgramPtr> Compiler::CompileSpec(const oci::Artifact& artifact) {
  if (artifact.digest.empty()) return nullptr;
  const std::string digest = Sha256(artifact.spec);
  {
    const std::lock_guard lock(mutex_);
    if (ProgramPtr known = programs_[digest].lock()) return known;
    std::erase_if(programs_, [](const auto& each) { return each.second.expired(); });
  }
  constexpr size_t kShortDigest = 7 + 12;
  NODEFIT_ASSIGN_OR_RETURN(
      matcher::Spec spec,
      matcher::ParseSpec(artifact.spec, "artifact " + artifact.digest.substr(0, kShortDigest)));
  ProgramPtr program = std::make_shared<const matcher::Program>(std::move(spec));
  const std::lock_guard lock(mutex_);
  programs_[digest] = program;
  return program;
}

absl::StatusOr<std::shared_ptr<const ImageNeeds>> Compiler::Compile(const oci::Image& image) {
  auto needs = std::make_shared<ImageNeeds>();
  NODEFIT_ASSIGN_OR_RETURN(needs->spec, CompileSpec(image.artifact));
  std::set<oci::Platform> platforms;
  bool all_known = true;
  for (const oci::PlatformManifest& each : image.manifests) {
    platforms.insert(each.platform);
    all_known &= each.platform.known();
    NODEFIT_ASSIGN_OR_RETURN(ProgramPtr spec, CompileSpec(each.artifact));
    if (spec != nullptr) needs->platform_specs.emplace(each.platform, std::move(spec));
  }
  if (all_known) needs->platforms.assign(platforms.begin(), platforms.end());
  return needs;
}

}  // namespace nodefit::images
