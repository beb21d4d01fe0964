#pragma once

#include "absl/status/statusor.h"
#include "extender/io/system/weak_table.h"
#include "extender/registry/oci/image.h"
#include "matcher/needs/image_needs.h"

namespace nodefit::images {

// Turns what a registry holds into needs. Equal specs become one Program while any image uses it.
// Thread-safe.
class Compiler {
 public:
  // Fails if any of the image's specs is invalid.
  absl::StatusOr<matcher::ImageNeedsPtr> Compile(const oci::Image& image);

 private:
  absl::StatusOr<matcher::ProgramPtr> CompileSpec(const oci::Artifact& artifact);

  WeakTable<matcher::Program> programs_;
};

}  // namespace nodefit::images
