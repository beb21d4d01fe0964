#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "matcher/base/digest.h"
#include "matcher/needs/check.h"

namespace nodefit::matcher {

// Where a need comes from.
enum class Origin : uint8_t {
  kArtifact,
  kSpecFile,
  kImageRequirement,
  kClusterImageRequirement,
  kDeclaredFeature,
  kAnnotation,
  kPlatform,
  kCuda,
  kWindowsBuild,
  kVariant,
  kBaseImage,
  kRuntime,
  kLocalImage,
  kExamined,
  kLearned,
};

// What a need does to the nodes that fail it.
enum class Strength : uint8_t {
  kRequired,  // Rejects them.
  // Rejects them while the Pod has somewhere better to go, and has not waited too long for it.
  kPresumed,
  kPreferred,  // Lowers their score.
};
inline constexpr auto kStrengthNames = std::to_array({"required", "presumed", "preferred"});

// Whether somebody wrote the need down. Otherwise nodefit worked it out.
inline bool IsStated(Origin origin) {
  using enum Origin;
  return origin == kArtifact || origin == kSpecFile || origin == kImageRequirement ||
         origin == kClusterImageRequirement || origin == kDeclaredFeature || origin == kAnnotation;
}

// For JSON output.
inline const char* NameOf(Origin origin) {
  constexpr auto kNames =
      std::to_array({"artifact", "specFile", "imageRequirement", "clusterImageRequirement",
                     "declaredFeature", "annotation", "platform", "cuda", "windowsBuild", "variant",
                     "baseImage", "runtime", "localImage", "examined", "learned"});
  return kNames[static_cast<size_t>(origin)];
}
inline const char* NameOf(Strength strength) {
  return kStrengthNames[static_cast<size_t>(strength)];
}

// One thing that a Pod asks of a node, such as the kernel module that one of its images names.
struct Need {
  // Equal for needs that ask the same, whichever image or file they come from, in every replica
  // and release.
  std::string Digest() const { return Sha256(check->Key()); }

  // Whether it rules out a node of which nothing is known. What somebody stated does. What nodefit
  // worked out by itself does not, because a wrong rejection would strand an ordinary Pod.
  bool RejectsUnknownNodes() const { return strength == Strength::kRequired && IsStated(origin); }

  CheckPtr check;
  Origin origin;
  std::string image;  // As the Pod names it. Empty if the Pod itself has the need.
  Strength strength = Strength::kRequired;
  std::string object;  // The one that states it, such as "ImageRequirement shop/mongo"; or empty.
  // The image's file that has an examined need, and how that or a learned one shows. Safe to print.
  std::string file;
  std::string evidence;
};

}  // namespace nodefit::matcher
