#pragma once

#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "extender/cluster/listing.h"
#include "matcher/profile/profile_json.h"
#include "matcher/profile/profile_set.h"

namespace nodefit::cluster {

inline constexpr const char* kProfilesResource = "imageprofiles";
inline constexpr const char* kProfilesPath = "/apis/nodefit.io/v1alpha1/imageprofiles";
inline constexpr const char* kExaminerLease = "nodefit-examiner";

inline std::string ProfilePath(absl::string_view digest) {
  return absl::StrCat(kProfilesPath, "/", profile::NameOfProfile(digest));
}

struct Profiles : profile::ProfileSet {
  Listing listing = Listing::kDone;
};

}  // namespace nodefit::cluster
