#pragma once

#include <string>

#include "extender/admission/review.h"
#include "extender/cluster/view.h"

namespace nodefit::admission {

// The reply to a write of an ImageRequirement or ClusterImageRequirement: a refusal with the place
// of each error or with the limit that it would pass, or else lint's warnings. Modes do not matter,
// since an ignored object is of no use in any. It may take long for a large spec.
// REQUIRES: review.WritesRequirement().
std::string AnswerRequirement(const Review& review, const cluster::View& view);

}  // namespace nodefit::admission
