#pragma once

#include "extender/repair/sightings.h"
#include "extender/serve/runtime.h"

namespace nodefit::reports {

// Has a command learn from the Pods that it reads, as `serve` would, and store nothing. So it shows
// a crash where no nodefit runs, or where it may not read the stored lessons.
class CrashReview {
 public:
  void Add(const doc::Value& pod, const cluster::View& view);
  // Revises the view's lessons. It waits for the look-ups that this takes.
  void Teach(serve::Runtime& runtime, cluster::View& view) const;

 private:
  repair::Sightings sightings_;
};

}  // namespace nodefit::reports
