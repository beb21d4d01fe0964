#pragma once

#include "extender/cluster/view.h"
#include "extender/decision/needs/pod_needs.h"
#include "extender/decision/pods/pod.h"
#include "matcher/infer/pod_facts.h"

namespace nodefit::decision {

// Adds what the profiles say of each container of `facts` that runs `image`, and sets
// image.examination. REQUIRES: the image has been looked up, and inference is on for it.
void AddExaminedNeeds(const Pod& pod, const matcher::PodFacts& facts, const cluster::View& view,
                      PodImage& image, std::vector<matcher::Need>& needs);

// For reports. Empty if the image has been examined, or is not meant to be.
std::string WhyNotExamined(const PodImage& image, const cluster::View& view);

}  // namespace nodefit::decision
