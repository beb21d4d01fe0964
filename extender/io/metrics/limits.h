#pragma once

#include "extender/io/metrics/registry.h"

namespace nodefit::metrics {

// These count the limits that docs/reference/limits.md names, each under that name.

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
