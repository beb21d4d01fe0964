#pragma once

// Needs that nobody wrote down, worked out from a Pod and from its images' manifests and configs.
// A wrong rejection strands a Pod that would have run, so only hard evidence makes a need required.
// docs/reference/inference.md lists the evidence.

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "matcher/infer/cuda_mode.h"
#include "matcher/infer/pod_facts.h"
#include "matcher/needs/image_needs.h"
#include "matcher/needs/need.h"

namespace nodefit::matcher {

// Something about an image that a person should look at, and that rejects no node.
struct ImageWarning {
  // Such as "Image app:1: it has amd64/v3 but no plain amd64, ...", safe to print.
  std::string ToString() const;
  bool operator==(const ImageWarning& other) const = default;

  std::string image;
  std::string text;
};

// Infers the needs of one Pod. Thread-compatible.
class Inference {
 public:
  // The most text of CUDA variables that is judged for one Pod, over all containers and platforms.
  static constexpr size_t kMaxCudaBytes = size_t{256} << 10;

  struct Options {
    CudaMode cuda = CudaMode::kMajorGap;
    // Whether a build's variant and Windows build count, which are parts of its platform.
    bool check_platform = true;
    // Only for these is anything inferred from a config. Others' may not have been read.
    PlatformSet node_platforms = PlatformSet::All();
  };

  // Results are appended to `needs` and `warnings`.
  Inference(const PodFacts& pod, const Options& options, std::vector<Need>& needs,
            std::vector<ImageWarning>& warnings)
      : pod_(pod), options_(options), needs_(needs), warnings_(warnings) {}

  // What the Pod's own spec asks of the container runtime.
  void AddRuntimeNeeds();
  // What the image that the Pod calls `name` needs on each platform but those of `left_out`.
  void AddImageNeeds(const std::string& name, const ImageNeeds& image,
                     absl::Span<const Platform> left_out = {});

 private:
  struct Subject {
    const std::string& name;
    const ImageNeeds& image;
    std::vector<const Build*> builds;
  };

  void AddWindowsBuilds(const Subject& subject);
  void AddVariant(const Subject& subject, const Build& build);
  void AddBaseImage(const Subject& subject, const Build& build);
  void AddCuda(const Subject& subject, const ContainerFacts& container);
  bool HasConfig(const Build& build) const;
  void Add(const Subject& subject, Origin origin, Strength strength,
           std::map<Platform, CheckPtr> checks);
  void Warn(const Subject& subject, std::string text);

  const PodFacts& pod_;
  const Options options_;
  std::vector<Need>& needs_;
  std::vector<ImageWarning>& warnings_;
  size_t cuda_bytes_ = 0;
};

}  // namespace nodefit::matcher
