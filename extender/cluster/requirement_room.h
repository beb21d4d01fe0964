#pragma once

// The limits on requirement objects, and how much of them is taken.

#include <cstddef>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "matcher/needs/requirement.h"

namespace nodefit::cluster {

// A *scope* is one namespace's objects, or the cluster's.
struct RequirementLimits {
  // What a scope may add up to, or what some objects take.
  struct Allowance {
    // What one object takes. Null takes nothing.
    static Allowance For(const matcher::Requirement* requirement);

    // Takes `size` from `left` if that has enough. Otherwise names the limit, of this allowance.
    std::string Take(const Allowance& size, Allowance& left) const;

    bool operator==(const Allowance& other) const = default;

    size_t objects = 0;
    size_t patterns = 0;
    size_t bytes = 0;  // By Requirement::footprint.
  };

  Allowance per_namespace = {500, 1000, size_t{16} << 20};
  Allowance cluster = {2000, 4000, size_t{32} << 20};
  // Of all namespaces together. Past it, the largest are cut down to the same size.
  size_t all_namespaces_bytes = size_t{128} << 20;
};

// The size of every requirement object, in force or not, from which follows what each scope is
// allowed. Copies share each scope's part. Thread-compatible.
class RequirementRoom {
 public:
  using Allowance = RequirementLimits::Allowance;

  struct Occupant {
    bool operator==(const Occupant& other) const = default;

    std::string name;
    Allowance size;
  };

  explicit RequirementRoom(RequirementLimits limits = {}) : limits_(limits) {}

  // Whether the scope `ns`, where "" is the cluster's, has just these objects.
  bool Has(const std::string& ns, const std::vector<Occupant>& oldest_first) const;
  void Replace(const std::string& ns, std::vector<Occupant> oldest_first);

  // The most bytes that any one namespace may have at present.
  size_t FairShare() const;
  // `share` is FairShare().
  Allowance AllowanceOf(const std::string& ns, size_t share) const;

  // Why the requirement, if it were written, would be ignored or have another of its scope ignored;
  // or empty. Other scopes are not considered: a namespace that takes more than its share must not
  // keep a smaller one from getting its own.
  std::string ObjectionTo(const matcher::Requirement& requirement) const;

 private:
  struct Scope {
    std::vector<Occupant> oldest_first;
    size_t wanted_bytes = 0;  // What it would take within a namespace's own allowance.
  };

  const Scope& ScopeOf(const std::string& ns) const;
  // For each object of the scope in turn, the limit that it is past, or empty.
  std::vector<std::string> LimitsPassed(const std::string& ns) const;

  RequirementLimits limits_;
  std::map<std::string, std::shared_ptr<const Scope>> scopes_;
};

}  // namespace nodefit::cluster
