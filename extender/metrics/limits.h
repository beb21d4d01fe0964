#pragma once

#include "extender/metrics/registry.h"

namespace nodefit::metrics {

// Each limit in docs/operations.md is counted under its name, in one of these two unless the table
// there names another metric.

inline Counter& LimitRefusals(Registry& registry, const char* limit) {
  return registry.counter({"nodefit_limit_refusals_total", "Requests refused for passing a limit."},
                          {{"limit", limit}});
}

inline Counter& LimitsReached(Registry& registry, const char* limit) {
  return registry.counter(
      {"nodefit_limits_reached_total", "Times that a limit had something dropped or put off."},
      {{"limit", limit}});
}

}  // namespace nodefit::metrics
