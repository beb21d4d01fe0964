#include "extender/io/kube/discovery.h"

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "extender/io/http_client/url.h"
#include "matcher/base/status_macros.h"
#include "matcher/base/text.h"

namespace nodefit::kube {
namespace {

std::vector<absl::string_view> GroupAndVersion(absl::string_view api_version) {
  return absl::StrSplit(api_version, absl::MaxSplits('/', 1));
}

std::string PathOfVersion(absl::string_view api_version) {
  std::string path = absl::StrContains(api_version, '/') ? "/apis" : "/api";
  for (const absl::string_view part : GroupAndVersion(api_version))
    absl::StrAppend(&path, "/", net::Escape(part));
  return path;
}

bool IsSubresource(const doc::Value& entry) { return absl::StrContains(entry["name"].text(), '/'); }

Resource ResourceOf(const std::string& api_version, const doc::Value& entry) {
  return {api_version, entry["kind"].text(), entry["name"].text(),
          entry["namespaced"].AsBool().value_or(false)};
}

}  // namespace

std::string Resource::Collection(const std::string& ns) const {
  return absl::StrCat(PathOfVersion(api_version),
                      namespaced && !ns.empty() ? "/namespaces/" + net::Escape(ns) : "", "/",
                      net::Escape(plural));
}

absl::StatusOr<const doc::Value*> Discovery::ResourcesIn(const std::string& api_version) {
  for (const absl::string_view part : GroupAndVersion(api_version)) {
    if (part.find_first_not_of('.') == absl::string_view::npos)
      return absl::InvalidArgumentError("invalid apiVersion " + Quoted(api_version));
  }
  if (!resources_.contains(api_version)) {
    const absl::StatusOr<doc::Value> list = api_.Get(PathOfVersion(api_version));
    if (!list.ok() && !absl::IsNotFound(list.status())) return list.status();
    resources_[api_version] = list.value_or(doc::Value())["resources"];
  }
  return &resources_[api_version];
}

absl::StatusOr<Resource> Discovery::OfKind(const std::string& api_version,
                                           const std::string& kind) {
  if (api_version.empty() || kind.empty())
    return absl::InvalidArgumentError("expected an object with apiVersion and kind");
  NODEFIT_ASSIGN_OR_RETURN(const doc::Value* entries, ResourcesIn(api_version));
  for (const doc::Value& entry : entries->items()) {
    if (entry["kind"].text() == kind && !IsSubresource(entry))
      return ResourceOf(api_version, entry);
  }
  return absl::NotFoundError(
      absl::StrCat("this cluster does not serve ", Quoted(kind), " in ", Quoted(api_version)));
}

absl::StatusOr<Resource> Discovery::Named(absl::string_view type) {
  const std::pair<std::string, std::string> wanted =
      absl::StrSplit(absl::AsciiStrToLower(type), absl::MaxSplits('.', 1));
  const auto& [name, group] = wanted;
  // The server lists its groups in order of precedence, and the core group comes before them all.
  std::vector<std::string> versions = {"v1"};
  if (!group.empty()) versions.clear();
  NODEFIT_ASSIGN_OR_RETURN(const doc::Value groups, api_.Get("/apis"));
  for (const doc::Value& each : groups["groups"].items()) {
    const doc::Value& preferred = each["preferredVersion"];
    if (absl::StartsWith(each["name"].text(), group) ||
        group == absl::StrCat(preferred["version"].text(), ".", each["name"].text())) {
      versions.push_back(preferred["groupVersion"].text());
    }
  }
  std::vector<absl::string_view> known;
  for (const std::string& version : versions) {
    // An extension's API may be down, which must not hide the other groups.
    const absl::StatusOr<const doc::Value*> entries = ResourcesIn(version);
    if (!entries.ok()) continue;
    for (const doc::Value& entry : (*entries)->items()) {
      if (IsSubresource(entry)) continue;
      const std::vector<std::string> short_names = entry["shortNames"].Texts();
      if (entry["name"].text() == name || absl::EqualsIgnoreCase(entry["kind"].text(), name) ||
          std::count(short_names.begin(), short_names.end(), name) != 0) {
        return ResourceOf(version, entry);
      }
      known.insert(known.end(), {entry["name"].text(), entry["singularName"].text()});
    }
  }
  const std::string nearest = Nearest(name, known);
  return absl::NotFoundError(
      absl::StrCat("this cluster has no resource type ", Quoted(type),
                   nearest.empty() ? "" : absl::StrCat("; did you mean ", Quoted(nearest), "?")));
}

}  // namespace nodefit::kube
