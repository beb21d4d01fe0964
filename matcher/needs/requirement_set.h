#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"
#include "matcher/needs/reference.h"
#include "matcher/needs/requirement.h"

namespace nodefit::matcher {

// The requirements that are in force, arranged so that finding an image's takes about as long among
// thousands as among a few. Copies share each namespace's part. Thread-compatible.
class RequirementSet {
 public:
  // Replaces all requirements of one namespace, or with "" the cluster's.
  void Replace(const std::string& ns, std::vector<RequirementPtr> requirements);
  // Replaces the requirement of that name, or adds it.
  void Put(RequirementPtr requirement);

  // Those that apply to `image` in a Pod of `ns`: the cluster's, then the namespace's, each in
  // order of name. Takes no lock.
  std::vector<RequirementPtr> Find(absl::string_view ns, const Reference& image) const;

 private:
  class Scope;

  absl::flat_hash_map<std::string, std::shared_ptr<const Scope>> scopes_;
};

}  // namespace nodefit::matcher
