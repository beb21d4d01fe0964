#pragma once

// Which images a node holds already. A Pod with `imagePullPolicy: Never` can start nowhere else.

#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "matcher/doc/value.h"
#include "matcher/features/feature.h"
#include "matcher/needs/check.h"

namespace nodefit::matcher {

// An internal feature, which only a node whose list of images is whole has. It means nothing to
// another process.
inline constexpr absl::string_view kImagesFeature = "Images";

// kImagesFeature, from status.images. Nothing if the kubelet may have left an image or a name out.
std::optional<FeatureDraft> ImagesFeatureOf(const doc::Value& images);

// The node may hold the image that a Pod calls `name`.
CheckPtr LocalImageCheck(std::string name);

}  // namespace nodefit::matcher
