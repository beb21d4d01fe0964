#pragma once

#include <cstddef>
#include <memory>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "extender/images/look_ups/compiler.h"
#include "extender/registry/oci/image.h"

namespace nodefit::images {

inline constexpr size_t kMaxSpecBytesOfImage = size_t{8} << 20;

// The last good result for an image.
struct Knowledge {
  std::shared_ptr<const oci::Image> image;  // Null if there is none.
  matcher::ImageNeedsPtr needs;             // Made from `image`.
  size_t spec_bytes = 0;
  // Whether a failure keeps needs of the image from being known: there is no result, it is that of
  // the tag's old image, or it lacks a config or what the registry behind a mirror has.
  bool has_gap = false;
};

// What one look-up makes of the Knowledge before it. Thread-compatible.
struct Attempt {
  // Makes `image` the result, unless its specs are invalid or too large.
  absl::Status Adopt(oci::Image image, Compiler& compiler);
  // Takes the look-up's outcome, and sets the last three members.
  void Conclude(absl::StatusOr<oci::Image> outcome, Compiler& compiler);

  Knowledge known;
  bool first = false;      // Of its key, in this process.
  bool tag_only = false;   // Whether it ends as soon as the tag proves unchanged.
  bool tag_moved = false;  // Whether it has found that.
  matcher::PlatformSet configs_for;
  matcher::PlatformSet configs_tried;  // By the look-up before.

  absl::Status failure;  // As in ImageState.
  absl::Status trouble;  // What made it fail, or else what left the gap.
  bool worth_saving = false;
};

}  // namespace nodefit::images
