#include "extender/decision/needs/annotations.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "matcher/base/status_macros.h"
#include "matcher/base/text.h"
#include "matcher/doc/documents.h"

namespace nodefit::decision {
namespace {

void SortUnique(std::vector<std::string>& names) {
  std::sort(names.begin(), names.end());
  names.erase(std::unique(names.begin(), names.end()), names.end());
}

absl::Status AddDeclared(absl::string_view value, const cluster::View& view,
                         PodRequests& requests) {
  const matcher::DeclaredCatalog& catalog = view.config->declared.catalog;
  for (const std::string& name : SplitList(value)) {
    const matcher::DeclaredFeature* feature = catalog.Find(name);
    if (feature == nullptr) {
      return absl::InvalidArgumentError(
          absl::StrCat("unknown feature ", Quoted(name), "; ", Suggest(name, catalog.Names())));
    }
    // Kubelets stop declaring a retired feature, so requiring it would strand the Pod.
    if (!feature->Retired(view.KubernetesVersion())) requests.declared_features.push_back(name);
  }
  return absl::OkStatus();
}

absl::Status AddAnnotation(const std::string& key, const std::string& value,
                           const cluster::View& view, PodRequests& requests) {
  if (key == kDeclaredAnnotation) return AddDeclared(value, view, requests);
  if (key == kTagsAnnotation) {
    constexpr size_t kMaxTags = 64;
    requests.tags = SplitList(value);
    if (requests.tags.size() <= kMaxTags) return absl::OkStatus();
    return absl::InvalidArgumentError(absl::StrCat("more than the limit of ", kMaxTags, " tags"));
  }
  if (key != kCapabilitiesAnnotation) {
    return absl::InvalidArgumentError(absl::StrCat(
        "unknown key; ",
        Suggest(key, {kDeclaredAnnotation, kCapabilitiesAnnotation, kTagsAnnotation})));
  }
  if (absl::StripAsciiWhitespace(value).empty()) return absl::OkStatus();
  if (view.config->gardener == nullptr) {
    return absl::InvalidArgumentError("no capability is defined: the config has no `gardener` key");
  }
  NODEFIT_ASSIGN_OR_RETURN(requests.capabilities, view.config->gardener->ParseRequest(value));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<PodRequests> ReadRequests(const Pod& pod, const cluster::View& view) {
  PodRequests requests{.declared_features = pod.inferred_features};
  for (const auto& [key, value] : pod.annotations) {
    const absl::Status status = AddAnnotation(key, value, view, requests);
    if (!status.ok()) return doc::WithContext("invalid annotation " + Printable(key), status);
  }
  SortUnique(requests.declared_features);
  SortUnique(requests.tags);
  return requests;
}

}  // namespace nodefit::decision
