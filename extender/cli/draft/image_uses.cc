#include "extender/cli/draft/image_uses.h"

#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "extender/decision/pods/pod.h"
#include "matcher/base/digest.h"
#include "matcher/base/text.h"
#include "matcher/doc/json.h"

namespace nodefit::draft {
namespace {

doc::Value WhatDecidesTheCommand(const doc::Value& container) {
  doc::Value kept = doc::Value::Map();
  for (const char* key : {"command", "args", "env", "envFrom", "workingDir"})
    kept.Set(key, container[key]);
  // The volumes' names differ between replicas.
  doc::Value mounts = doc::Value::List();
  for (const doc::Value& mount : container["volumeMounts"].items()) {
    mounts.Append(doc::Value::Map().Set("mountPath", mount["mountPath"]));
  }
  return kept.Set("volumeMounts", std::move(mounts));
}

}  // namespace

size_t ImageUses::PositionOf(doc::Value container, const std::string& ns, ImageUse& use) {
  const auto [entry, is_new] = positions_.try_emplace(
      Sha256(absl::StrCat(ns, " ", use.reference.ToString(), " ", doc::ToJson(container))),
      use.containers.size());
  if (is_new) use.containers.push_back(std::move(container));
  return entry->second;
}

void ImageUses::AddPod(const std::string& ns, const doc::Value& spec,
                       const std::vector<std::string>& account_secrets) {
  std::map<ImageUse*, std::set<size_t>> containers;
  for (const char* key : {"initContainers", "containers"}) {
    for (const doc::Value& container : spec[key].items()) {
      const std::string& name = container["image"].text();
      const absl::StatusOr<matcher::Reference> reference = matcher::Reference::Parse(name);
      if (!reference.ok()) {
        errors_.insert(absl::StrCat(Quoted(name), ns.empty() ? "" : " in namespace ", Printable(ns),
                                    ": ", reference.status().message()));
        continue;
      }
      ImageUse& use = by_namespace_[ns][reference->ToString()];
      use.reference = *reference;
      use.is_pulled |= container["imagePullPolicy"].text() != "Never";
      containers[&use].insert(PositionOf(WhatDecidesTheCommand(container), ns, use));
    }
  }
  std::vector<std::string> secrets = account_secrets;
  for (const doc::Value& secret : spec["imagePullSecrets"].items())
    secrets.push_back(secret["name"].text());
  for (auto& [use, positions] : containers) {
    use->pods.insert(std::move(positions));
    for (const std::string& name : secrets) {
      if (!name.empty() && use->pull_secrets.size() < decision::Pod::kMaxPullSecrets) {
        use->pull_secrets.insert(name);
      }
    }
  }
}

void ImageUses::AddImage(const matcher::Reference& reference) {
  ImageUse& use = by_namespace_[""][reference.ToString()];
  use.reference = reference;
  use.is_pulled = true;
  use.pods.insert({PositionOf(doc::Value(), "", use)});
}

std::vector<const ImageUse*> UsesMatching(const ImageUse& image,
                                          const ImageUses::OfNamespace& all) {
  std::vector<const ImageUse*> uses = {&image};
  const std::string pinned = image.reference.ToString() + "@";
  for (auto each = all.lower_bound(pinned);
       each != all.end() && absl::StartsWith(each->first, pinned); ++each) {
    uses.push_back(&each->second);
  }
  return uses;
}

}  // namespace nodefit::draft
