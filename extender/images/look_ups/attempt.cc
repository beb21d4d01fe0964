#include "extender/images/look_ups/attempt.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "matcher/base/status_macros.h"

namespace nodefit::images {
namespace {

size_t SpecBytes(const oci::Image& image) {
  size_t bytes = image.artifact.spec.size();
  for (const oci::PlatformManifest& each : image.manifests) {
    bytes += each.artifact.spec.size() + (each.config != nullptr ? each.config->CudaBytes() : 0);
  }
  return bytes;
}

}  // namespace

absl::Status Attempt::Adopt(oci::Image image, Compiler& compiler) {
  const size_t bytes = SpecBytes(image);
  if (bytes > kMaxSpecBytesOfImage) {
    return absl::OutOfRangeError(
        absl::StrCat("its specs exceed the limit of ", kMaxSpecBytesOfImage >> 20, " MiB"));
  }
  NODEFIT_ASSIGN_OR_RETURN(known.needs, compiler.Compile(image));
  known.image = std::make_shared<const oci::Image>(std::move(image));
  known.spec_bytes = bytes;
  return absl::OkStatus();
}

void Attempt::Conclude(absl::StatusOr<oci::Image> outcome, Compiler& compiler) {
  const bool had_result = known.image != nullptr;
  // What the registry behind a mirror said of this very image before still holds.
  if (outcome.ok() && had_result && !known.has_gap && known.image->digest == outcome->digest) {
    outcome->origin_failure = absl::OkStatus();
  }
  const bool changed = outcome.ok() && (!had_result || *outcome != *known.image);
  trouble = failure = changed ? Adopt(*std::move(outcome), compiler) : outcome.status();
  if (!failure.ok()) {
    known.has_gap = known.has_gap || !had_result || tag_moved ||
                    !((known.needs->lacking_configs & configs_for) - configs_tried).empty();
    return;
  }
  trouble.Update(known.image->origin_failure);
  trouble.Update(known.image->config_failure);
  known.has_gap = !trouble.ok();
  failure = known.image->FirstProblem();
  // Saving an unchanged image once keeps it from being pruned as old. The file has no place for a
  // spec that could not be read, which would come back as none.
  worth_saving =
      (changed || first) && known.needs->unreadable.empty() && known.image->origin_failure.ok();
}

}  // namespace nodefit::images
