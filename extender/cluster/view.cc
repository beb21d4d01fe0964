#include "extender/cluster/view.h"

#include "absl/strings/str_cat.h"
#include "extender/cluster/allocatable.h"
#include "extender/cluster/steering_marks.h"
#include "matcher/base/text.h"
#include "matcher/infer/local_images.h"

namespace nodefit::cluster {

std::string KernelMismatch::Describe() const {
  return absl::StrCat("its NodeFeature describes kernel ", Printable(published),
                      ", but its kubelet reports ", Printable(running));
}

std::optional<KernelMismatch> KernelMismatchOf(const matcher::Node& node) {
  const matcher::Feature* kernels = node.features.Find(kKernelMismatchFeature);
  if (kernels == nullptr) return std::nullopt;
  return KernelMismatch{.published = kernels->attributes().Get("published"),
                        .running = kernels->attributes().Get("running")};
}

// network.virtual changes with every Pod that starts.
bool IsLastingFeature(absl::string_view name) {
  return name != "network.virtual" && name != matcher::kTrustFeature && name != kGroupFeature &&
         name != kSteeringLabelsFeature && name != kLifecycleFeature && name != kTaintsFeature &&
         name != kAllocatableFeature && name != matcher::kImagesFeature;
}

}  // namespace nodefit::cluster
