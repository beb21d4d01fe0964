#pragma once

#include <cstddef>
#include <map>
#include <string>

#include "extender/decision/verdicts/decision.h"

namespace nodefit::decision {

// How many nodes each text is true of. It is in order of text, so every replica words it alike.
using Tally = std::map<std::string, size_t>;

// REQUIRES, for both: none of `slots` fits.
std::map<Decision::Cause, size_t> CountCauses(const Decision& decision,
                                              const matcher::Bitmap& slots);
Tally TallyCauses(const Decision& decision, const matcher::Bitmap& slots);

// Such as "2 node(s) lack A; 1 node(s) lack B". After five texts it says "and more".
std::string Summarize(const Tally& tally);

}  // namespace nodefit::decision
