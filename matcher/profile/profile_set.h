#pragma once

#include <cstddef>
#include <set>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"
#include "matcher/profile/profile.h"

namespace nodefit::profile {

// A cluster's profiles, with only what placing Pods reads: no names, and no look-up's `entry`.
// Copies share the profiles. Thread-compatible.
class ProfileSet {
 public:
  // These two return whether the set has changed.
  bool Put(Profile profile);
  bool Erase(absl::string_view digest);

  // These two give null if there is none. The second takes a LookUpRecord::key.
  const Profile* Find(absl::string_view digest) const;
  const Profile* WithRecord(absl::string_view key) const;

  size_t size() const { return by_digest_.size(); }
  template <typename Visit>
  void ForEach(Visit visit) const {
    for (const auto& [digest, profile] : by_digest_) visit(*profile);
  }
  // The name of every variable that bears on some examined command, and maybe more.
  const std::set<std::string>& variables() const { return *variables_; }

 private:
  // The keys point into the profiles.
  absl::flat_hash_map<absl::string_view, ProfilePtr> by_digest_;
  absl::flat_hash_map<absl::string_view, const Profile*> by_record_;
  std::shared_ptr<const std::set<std::string>> variables_ =
      std::make_shared<std::set<std::string>>();
};

}  // namespace nodefit::profile
