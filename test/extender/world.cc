#include "test/extender/world.h"

#include <functional>
#include <memory>
#include <stdexcept>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"
#include "absl/time/clock.h"
#include "extender/config/load.h"

namespace nodefit::test {

images::ImageState FakeImages::Get(const images::ImageKey& key,
                                   const images::Requester& /*requester*/) {
  const auto found = states.find(key.reference.ToString());
  return found != states.end() ? found->second : images::ImageState{.pending = true};
}

void FakeImages::Set(const std::string& image, matcher::ImageNeeds needs) {
  states[image] = {.needs = std::make_shared<matcher::ImageNeeds>(std::move(needs))};
}

bool Eventually(const std::function<bool()>& holds) {
  for (int i = 0; i < 6000 && !holds(); ++i) absl::SleepFor(absl::Milliseconds(10));
  return holds();
}

config::ConfigPtr ConfigOf(absl::string_view keys) {
  return Must(config::Parse(
      absl::StrCat("{apiVersion: nodefit.io/v1alpha1, kind: Config, ", keys, "}"), "config.yaml"));
}

std::string ModuleSpec(const std::vector<std::string>& modules) {
  std::string spec = "version: v1alpha1\ncompatibilities:\n";
  for (const std::string& each : modules) {
    const std::pair<std::string, std::string> parts = absl::StrSplit(each, ':');
    absl::StrAppend(&spec, "- {tag: ", parts.first, ", weight: 0", parts.second,
                    ", rules: [{matchFeatures: [{feature: kernel.loadedmodule, matchExpressions: {",
                    parts.first, ": {op: Exists}}}]}]}\n");
  }
  return spec;
}

World::World(absl::string_view config_keys)
    : view{.config = ConfigOf(config_keys), .synced = true}, fleet(pool, view.config) {}

void World::PutNode(const std::string& name, absl::string_view status, absl::string_view labels) {
  fleet.Put(Must(reader.ReadNode(Yaml(absl::StrCat("metadata: {name: ", name, ", labels: {", labels,
                                                   "}}\nstatus: {", status, "}")))));
}

void World::PutFeatures(const std::string& node, absl::string_view features, std::string object) {
  if (object.empty()) object = "node-feature-discovery/" + node;
  const std::pair<std::string, std::string> key = absl::StrSplit(object, '/');
  fleet.Put(Must(reader.ReadNodeFeature(
      Yaml(absl::StrCat("metadata: {namespace: ", key.first, ", name: ", key.second,
                        ", labels: {nfd.node.kubernetes.io/node-name: ", node,
                        "}}\nspec: {features: ", features, "}")))));
}

void World::PutNodeWith(const std::string& name, const std::vector<std::string>& modules,
                        absl::string_view labels) {
  PutNode(name, "nodeInfo: {operatingSystem: linux, architecture: amd64}", labels);
  std::string elements;
  for (const std::string& module : modules) absl::StrAppend(&elements, module, ": {},");
  PutFeatures(name, absl::StrCat("{flags: {kernel.loadedmodule: {elements: {", elements, "}}}}"));
}

void World::PutRequirement(const matcher::RequirementName& name,
                           const std::vector<std::string>& modules, absl::string_view keys) {
  doc::Value spec = Yaml(absl::StrCat("{images: ['*'], ", keys, "}"));
  if (!modules.empty()) spec.Set("compatibilities", Yaml(ModuleSpec(modules))["compatibilities"]);
  const matcher::RequirementReading reading = matcher::ReadRequirement(name, spec);
  if (reading.requirement == nullptr) throw std::runtime_error(reading.FirstError()->message);
  auto requirements = std::make_shared<matcher::RequirementSet>(*view.requirements);
  requirements->Put(reading.requirement);
  view.requirements = std::move(requirements);
}

const cluster::View& World::Publish() {
  view.index = fleet.Publish();
  view.some_node_declares = fleet.some_node_declares();
  view.platforms = fleet.Platforms();
  return view;
}

}  // namespace nodefit::test
