#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>

#include "extender/control/controller.h"
#include "extender/control/leadership.h"
#include "extender/control/write_log.h"

namespace nodefit::examiner {

// Deletes the profiles that no Pod has used for a week.
class Sweeper : public control::Controller {
 public:
  // `in_use` gives the digests that Pods run now, or nothing while that is not known.
  Sweeper(const control::Context& context, control::Leadership& leadership,
          control::WriteLog& writes, std::function<std::optional<std::set<std::string>>()> in_use);

 private:
  absl::Duration Reconcile() override;
  bool IsForgotten(const profile::Profile& profile) const;
  void Delete(const std::string& digest);

  const control::Context context_;
  control::Leadership& leadership_;
  control::WriteLog& writes_;
  const std::function<std::optional<std::set<std::string>>()> in_use_;
  int deferrals_ = 0;
};

}  // namespace nodefit::examiner
