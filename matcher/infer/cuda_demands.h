#pragma once

#include <string>
#include <vector>

#include "matcher/infer/inferred_checks.h"
#include "matcher/infer/pod_facts.h"
#include "matcher/needs/image_config.h"

namespace nodefit::matcher {

// What NVIDIA's runtime would check before it starts a container.
struct CudaDemands {
  // Lays the container's variables over its image's.
  static CudaDemands Of(const ImageConfig& image, const ContainerFacts& container);

  std::vector<CudaDemand> demands;
  // Whether a variable whose value the Pod does not show could lift them.
  bool may_be_lifted = false;
  // Each names a variable that cannot be read, and why.
  std::vector<std::string> problems;
};

}  // namespace nodefit::matcher
