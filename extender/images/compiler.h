#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "absl/status/statusor.h"
#include "extender/images/image_source.h"

namespace nodefit::images {

// Turns what a registry holds into needs. Equal specs become one Program while any image uses it,
// and so share their cached verdicts. Thread-safe.
class Compiler {
 public:
  // Fails if any of the image's specs is invalid.
  absl::StatusOr<std::shared_ptr<const ImageNeeds>> Compile(const oci::Image& image);

 private:
  absl::StatusOr<ProgramPtr> CompileSpec(const oci::Artifact& artifact);

  std::mutex mutex_;
  std::map<std::string, std::weak_ptr<const matcher::Program>> programs_;
};

}  // namespace nodefit::images
