#pragma once

#include <string>
#include <vector>

#include "extender/admission/review.h"
#include "extender/decision/verdicts/decider.h"

namespace nodefit::admission {

// What the webhook has to say about a Pod.
struct Finding {
  std::string objection;  // Empty if there is none.
  bool enforced = false;  // Otherwise the objection is only a warning.
  std::string caution;    // A warning in any mode.
  // The Pod's node in the View, if it has one that is known.
  const matcher::Node* node = nullptr;
  // Look-ups whose results may bring an objection.
  std::vector<images::ImageKey> pending_lookups;
};

// Judges a Pod that is being created, changed or resized. Never waits for the network.
// REQUIRES: review.WritesPod().
Finding Judge(const Review& review, const cluster::View& view, images::ImageSource& images,
              decision::Decider& decider, decision::Tags tags);

}  // namespace nodefit::admission
