#pragma once

#include <vector>

#include "extender/decision/needs/pod_needs.h"

namespace nodefit::decision {

// Adds what crashes have taught about the containers of `pod` that run `image`.
void AddLearnedNeeds(const Pod& pod, const PodImage& image, const lessons::LessonSet& lessons,
                     std::vector<matcher::Need>& needs);

}  // namespace nodefit::decision
