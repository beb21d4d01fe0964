#pragma once

#include "matcher/doc/value.h"
#include "matcher/spec/spec.h"

namespace nodefit::matcher {

// The list under `compatibilities`, from which ReadSets() gives a spec that asks the same.
doc::Value SetsToValue(const Spec& spec);

}  // namespace nodefit::matcher
