#include "extender/images/look_ups/compiler.h"

#include <set>
#include <utility>
#include <vector>

#include "matcher/base/status_macros.h"
#include "matcher/spec/parse.h"

namespace nodefit::images {

using matcher::ProgramPtr;

absl::StatusOr<ProgramPtr> Compiler::CompileSpec(const oci::Artifact& artifact) {
  if (!artifact.exists()) return nullptr;
  if (ProgramPtr known = programs_.Find(artifact.spec)) return known;
  NODEFIT_ASSIGN_OR_RETURN(matcher::Spec spec,
                           matcher::ParseSpec(artifact.spec, oci::ArtifactName(artifact.digest)));
  return programs_.Keep(artifact.spec, std::make_shared<const matcher::Program>(std::move(spec)));
}

absl::StatusOr<matcher::ImageNeedsPtr> Compiler::Compile(const oci::Image& image) {
  auto needs = std::make_shared<matcher::ImageNeeds>();
  needs->digest = image.digest;
  const auto note_if_unreadable = [&](const matcher::Platform& platform, const oci::Artifact& of) {
    if (of.exists() || of.problem.empty()) return;
    needs->unreadable.emplace(platform, absl::InvalidArgumentError(of.problem));
  };
  NODEFIT_ASSIGN_OR_RETURN(needs->spec, CompileSpec(image.artifact));
  note_if_unreadable({}, image.artifact);
  std::set<matcher::Platform> seen;
  std::vector<matcher::Build> builds;
  for (const oci::PlatformManifest& each : image.manifests) {
    if (seen.insert(each.platform).second) {
      builds.push_back(
          {each.platform, each.variant, each.config, each.config_problem, each.digest});
    }
    NODEFIT_ASSIGN_OR_RETURN(ProgramPtr spec, CompileSpec(each.artifact));
    if (spec != nullptr) needs->platform_specs.emplace(each.platform, std::move(spec));
    note_if_unreadable(each.platform, each.artifact);
  }
  needs->SetBuilds(std::move(builds));
  return needs;
}

}  // namespace nodefit::images
