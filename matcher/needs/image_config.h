#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <string>

#include "absl/strings/string_view.h"
#include "matcher/doc/value.h"

namespace nodefit::matcher {

// The environment variables by which NVIDIA's container runtime decides whether to start an image.
inline constexpr absl::string_view kNvidiaRequirePrefix = "NVIDIA_REQUIRE_";
inline constexpr const char* kNvidiaRequireCuda = "NVIDIA_REQUIRE_CUDA";
inline constexpr const char* kNvidiaDisableRequire = "NVIDIA_DISABLE_REQUIRE";
inline constexpr const char* kCudaVersion = "CUDA_VERSION";

// Whether `name` is one of those.
bool IsCudaVariable(absl::string_view name);

// What nodefit keeps of an image's config: the parts from which needs can be inferred.
// Shared as const.
struct ImageConfig {
  // NVIDIA's own images have up to 4 KB.
  static constexpr size_t kMaxCudaBytes = size_t{32} << 10;
  // A longer program is cut. Only the paths of shells matter, which are short.
  static constexpr size_t kLongestProgram = 64;

  // From a config as a registry holds it. What is missing or malformed stays empty.
  static ImageConfig From(const doc::Value& config);

  size_t CudaBytes() const;
  bool operator==(const ImageConfig& other) const = default;

  // By name. Empty if they exceed kMaxCudaBytes, because a part of them could give a wrong verdict.
  std::map<std::string, std::string> cuda_variables;
  // The first words of Entrypoint and of Cmd.
  std::string entrypoint;
  std::string command;
  // The major release of the Red Hat Universal Base Image (UBI) that it is built on, or 0.
  int ubi_release = 0;
};

using ImageConfigPtr = std::shared_ptr<const ImageConfig>;

// The first word of a command, cut to ImageConfig::kLongestProgram; empty if there is none.
std::string ProgramOf(const doc::Value& words);

}  // namespace nodefit::matcher
