#include "matcher/gardener/gardener_file.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "matcher/base/status_macros.h"
#include "matcher/doc/documents.h"

namespace nodefit::matcher {
namespace {

// Errors call the object by the first of `kinds`.
absl::StatusOr<doc::Value> FindObjectOfKind(std::string bytes, absl::string_view source,
                                            const std::vector<absl::string_view>& kinds) {
  NODEFIT_ASSIGN_OR_RETURN(std::vector<doc::Value> objects,
                           doc::ParseObjects(std::move(bytes), source));
  if (objects.empty()) return doc::ErrorAt(source, {}, "the file is empty");
  if (objects.size() == 1) return std::move(objects.front());
  std::erase_if(objects, [&kinds](const doc::Value& object) {
    return std::find(kinds.begin(), kinds.end(), object["kind"].text()) == kinds.end();
  });
  if (objects.empty()) {
    return doc::ErrorAt(source, {},
                        absl::StrCat("no object in the file has \"kind: ", kinds.front(), "\""));
  }
  if (objects.size() > 1) {
    return doc::ErrorAt(source, objects[1].place(),
                        absl::StrCat("a second ", kinds.front(), " starts here; expected one"));
  }
  return std::move(objects.front());
}

}  // namespace

absl::StatusOr<doc::Value> FindShoot(std::string bytes, absl::string_view source) {
  return FindObjectOfKind(std::move(bytes), source, {"Shoot"});
}

absl::StatusOr<doc::Value> FindCloudProfile(std::string bytes, absl::string_view source) {
  return FindObjectOfKind(std::move(bytes), source, {"CloudProfile", "NamespacedCloudProfile"});
}

}  // namespace nodefit::matcher
