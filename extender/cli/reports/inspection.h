#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "extender/decision/needs/pod_needs.h"
#include "extender/registry/oci/image.h"
#include "extender/serve/runtime.h"
#include "matcher/doc/value.h"

namespace nodefit::reports {

// All that nodefit knows of one image, whatever the nodes are like.
class Inspection {
 public:
  // Looks the image up, unless the config says not to. Its needs are those of a Pod that runs the
  // image's own command and requests a GPU. A cluster is read only if a flag points to one.
  static absl::StatusOr<Inspection> Of(const serve::Options& options, const std::string& image);

  doc::Value AsValue() const;
  std::string AsText() const;

 private:
  struct AttachedSpec {
    std::string platform;  // Empty if it is the whole image's.
    const oci::Artifact& artifact;
  };

  std::vector<std::string> Platforms() const;
  std::vector<AttachedSpec> Specs() const;
  std::vector<std::string> Warnings() const;
  // Why the registry was not asked; empty if it was.
  std::string Note() const;

  std::string name_;
  oci::Image image_;
  decision::PodNeeds needs_;
  bool is_examined_ = false;
  std::string why_not_examined_;
};

}  // namespace nodefit::reports
