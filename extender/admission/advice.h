#pragma once

// What a team is told when it applies a workload. Advice is never a refusal: the cluster may yet
// get the node that is missing.

#include <string>
#include <vector>

#include "extender/admission/review.h"
#include "extender/decision/verdicts/decider.h"

namespace nodefit::admission {

struct Advice {
  std::vector<std::string> warnings;
  // Look-ups whose results may bring more.
  std::vector<images::ImageKey> pending_lookups;
};

// Warns of each Pod template in the object that fits no node, or not every node that its DaemonSet
// targets, or whose needs no scheduler will mind. An object that a controller has made gets no
// advice, since nobody would read it. `steers` is whether this process steers Pods. Never waits for
// the network.
Advice Advise(const Review& review, const cluster::View& view, images::ImageSource& images,
              decision::Decider& decider, bool steers);

}  // namespace nodefit::admission
