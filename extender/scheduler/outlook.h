#pragma once

#include <optional>

#include "extender/decision/verdicts/decision.h"

namespace nodefit::scheduler {

// What filter would answer for a Pod at one moment, in the little that is kept of a waiting Pod.
struct Outlook {
  static Outlook Of(const decision::Pod& pod, const decision::Decision& decision,
                    const cluster::View& view);

  matcher::Bitmap passing;
  std::optional<matcher::Reason> hold;
  bool provisional = false;  // See Decision::provisional().
  // A hash of the reason for the first node that does not pass.
  size_t reason = 0;
  // A hash of the rules by which the Pod's declared features were inferred. The Pod's spec is not
  // kept, so when these change, only a new filter call can tell the answer.
  size_t inference = 0;
  // A hash that changes when a requirement of one of the Pod's images is added, edited or removed.
  size_t requirements = 0;
};

}  // namespace nodefit::scheduler
