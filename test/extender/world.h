#pragma once

#include <map>
#include <string>

#include "extender/cluster/fleet.h"
#include "extender/cluster/view.h"
#include "extender/decision/verdicts/decider.h"
#include "extender/images/look_ups/image_source.h"
#include "test/support/fixtures.h"

namespace nodefit::test {

// Stands in for the registries. An image that has not been set is pending.
class FakeImages : public images::ImageSource {
 public:
  images::ImageState Get(const images::ImageKey& key, const images::Requester& requester) override;

  void Set(const std::string& image, matcher::ImageNeeds needs);
  void SetSpec(const std::string& image, absl::string_view spec) {
    Set(image, {.spec = Compile(spec)});
  }

  std::map<std::string, images::ImageState> states;  // By full reference.
};

// Waits up to a minute for another thread to make `holds` true.
bool Eventually(const std::function<bool()>& holds);

// A config from the inside of a YAML flow map, without apiVersion and kind.
config::ConfigPtr ConfigOf(absl::string_view keys);

// A spec with one set for each "MODULE" or "MODULE:WEIGHT", tagged with the module.
std::string ModuleSpec(const std::vector<std::string>& modules);

// A cluster that a test changes by hand.
struct World {
  explicit World(absl::string_view config_keys = "");

  // `status` and `labels` are the insides of YAML flow maps.
  void PutNode(const std::string& name, absl::string_view status = "",
               absl::string_view labels = "");
  // `features` is YAML; `object` is "NAMESPACE/NAME", by default NFD's for the node.
  void PutFeatures(const std::string& node, absl::string_view features, std::string object = "");
  // A node of linux/amd64 with these kernel modules loaded.
  void PutNodeWith(const std::string& name, const std::vector<std::string>& modules,
                   absl::string_view labels = "");
  // A requirement for every image, with the sets of ModuleSpec(). `keys` is the inside of a YAML
  // flow map, with more of its spec.
  void PutRequirement(const matcher::RequirementName& name, const std::vector<std::string>& modules,
                      absl::string_view keys = "");
  const cluster::View& Publish();

  matcher::FeaturePool pool;
  cluster::ObjectReader reader{pool};
  cluster::View view;
  cluster::Fleet fleet;
  FakeImages images;
};

}  // namespace nodefit::test
