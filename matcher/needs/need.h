#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "matcher/base/digest.h"
#include "matcher/needs/check.h"

namespace nodefit::matcher {

// Where a need comes from.
enum class Origin : uint8_t {
  // Somebody stated it.
  kArtifact,
  kSpecFile,
  kImageRequirement,
  kClusterImageRequirement,
  kDeclaredFeature,
  kAnnotation,
  // nodefit worked it out.
  kPlatform,
  kCuda,
  kWindowsBuild,
  kVariant,
  kBaseImage,
  kRuntime,
};

// A required need rejects the nodes that do not meet it. A preferred one only lowers their score.
enum class Strength : uint8_t { kRequired, kPreferred };

// For JSON output.
inline const char* NameOf(Origin origin) {
  constexpr auto kNames = std::to_array(
      {"artifact", "specFile", "imageRequirement", "clusterImageRequirement", "declaredFeature",
       "annotation", "platform", "cuda", "windowsBuild", "variant", "baseImage", "runtime"});
  return kNames[static_cast<size_t>(origin)];
}
inline const char* NameOf(Strength strength) {
  return strength == Strength::kRequired ? "required" : "preferred";
}

// One thing that a Pod asks of a node, such as the kernel module that one of its images names.
struct Need {
  // Equal for needs that ask the same, whichever image or file they come from, in every replica
  // and release.
  std::string Digest() const { return Sha256(check->Key()); }

  // Whether it rules out a node of which nothing is known. What somebody stated does. What nodefit
  // worked out by itself does not, because a wrong rejection would strand an ordinary Pod.
  bool RejectsUnknownNodes() const {
    return strength == Strength::kRequired && origin < Origin::kPlatform;
  }

  CheckPtr check;
  Origin origin;
  std::string image;  // As the Pod names it. Empty if the Pod itself has the need.
  Strength strength = Strength::kRequired;
  std::string object;  // The one that states it, such as "ImageRequirement shop/mongo"; or empty.
};

}  // namespace nodefit::matcher
