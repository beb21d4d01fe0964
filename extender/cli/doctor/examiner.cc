#include "extender/cli/doctor/examiner.h"

#include "absl/strings/str_cat.h"
#include "extender/cluster/profiles.h"
#include "extender/io/kube/lease.h"
#include "matcher/base/text.h"

namespace nodefit::doctor {

Finding CheckExaminer(kube::ApiClient& api, const std::string& ns) {
  using enum Finding::Level;
  constexpr const char* kCheck = "examiner";
  constexpr const char* kNotRead =
      "new images are not read, so only their stated and inferred needs count";
  size_t count = 0;
  size_t failed = 0;
  const absl::Status listed = api.List(cluster::kProfilesPath, [&](const doc::Value& profile) {
    const std::string& phase = profile["spec"]["phase"].text();
    ++count;
    failed += phase == "Unreadable" || phase == "Unavailable" ? 1 : 0;
  });
  if (absl::IsNotFound(listed)) {
    return {kCheck, kWarning, "the ImageProfile CRD is not installed", kNotRead,
            "apply the chart's crds folder"};
  }
  const absl::StatusOr<std::string> holder =
      listed.ok() ? kube::ReadLeaseHolder(api, ns, cluster::kExaminerLease) : listed;
  if (!holder.ok()) {
    return {kCheck, kUnknown, std::string(holder.status().message()),
            "an examiner that is down would go unnoticed",
            "run this as a user who may list ImageProfiles and Leases"};
  }
  if (holder->empty()) {
    return {kCheck, kWarning, "no examiner holds the Lease", kNotRead,
            "set the chart's examiner.enabled, and see the log of its Pod"};
  }
  const std::string summary =
      absl::StrCat(Printable(*holder), " is at work, and there are ", count, " ImageProfiles");
  if (failed == 0) return {kCheck, kOk, summary};
  return {kCheck, kWarning, absl::StrCat(summary, "; ", failed, " could not be read"),
          "only the stated and inferred needs of those images count",
          "see why with `kubectl get imageprofiles -o wide`"};
}

}  // namespace nodefit::doctor
