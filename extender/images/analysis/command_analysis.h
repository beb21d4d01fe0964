#pragma once

#include "extender/images/analysis/evidence_finder.h"
#include "extender/registry/layers/file_tree.h"
#include "matcher/doc/value.h"
#include "matcher/profile/profile.h"

namespace nodefit::analysis {

// What one container asks of a node, and which parts of its command that depends on. The result has
// no hashes, and nothing of the Pod's but names of variables.
// REQUIRES: `finder` is for `tree`, and neither emulates nor can be cancelled.
profile::ExaminedCommand AnalyzeCommand(const layers::FileTree& tree, EvidenceFinder& finder,
                                        const doc::Value& image_config,
                                        const doc::Value& container);

}  // namespace nodefit::analysis
