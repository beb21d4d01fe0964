#include "extender/cluster/view.h"

#include "absl/strings/str_cat.h"
#include "matcher/base/text.h"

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

}  // namespace nodefit::cluster
