#include "extender/cli/doctor/versions.h"

#include "matcher/doc/json.h"

namespace nodefit::doctor {
namespace {

// Newest first.
constexpr const char* kVersionsJson =
#include "kubernetes-versions.inc"
    ;

doc::Value VersionRows() { return doc::ParseJson(kVersionsJson).value_or(doc::Value()); }

}  // namespace

Support SupportOf(const matcher::Version& version) {
  const doc::Value rows = VersionRows();
  for (const doc::Value& row : rows.items()) {
    const auto oldest = matcher::Version::Parse(row["oldest"].text());
    if (oldest && version < *oldest) continue;
    using enum Support::Standing;
    Support support{oldest ? kTooNew : kTooOld, row["loses"].text()};
    if (row["testing"].text() == "servers") support.standing = kRunOnServers;
    if (row["testing"].text() == "shapes") support.standing = kTestedByShapes;
    return support;
  }
  return {};
}

std::string SupportWindow() {
  const doc::Value rows = VersionRows();
  std::string oldest;
  std::string newest;
  for (const doc::Value& row : rows.items()) {
    if (row["testing"].text() == "none") continue;
    if (newest.empty()) newest = row["newest"].text();
    oldest = row["oldest"].text();
  }
  return oldest + " to " + newest;
}

}  // namespace nodefit::doctor
