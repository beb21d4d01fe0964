// An image's layer, and all that follows its entry point: links, scripts, wrappers and the loader's
// configuration. The same bytes are also tried as a shell script and as a file of draft's cache.

#include <optional>
#include <string>
#include <utility>

#include "extender/cli/draft/output.h"
#include "extender/images/analysis/cache.h"
#include "extender/images/analysis/evidence_finder.h"
#include "extender/images/entry_point/script.h"
#include "extender/registry/layers/file_tree.h"
#include "matcher/lint/lint.h"
#include "test/fuzz/fuzz.h"

namespace nodefit::fuzz {
namespace {

void ExpectLintCleanDraft(const profile::Findings& findings) {
  draft::ImageDraft image{.reference = {"registry.test", "app", "1"}};
  image.AddPod({"linux", "amd64"}, {&findings}, /*trust_hints=*/false);
  Expect(matcher::LintSpec(draft::SpecText(image)).empty(), "a draft to pass lint");
}

void TryAsLayer(absl::string_view input, const entry_point::Invocation& invocation) {
  layers::Budget budget{{.entries = 1000, .unpacked_bytes = 1 << 22}};
  layers::FileTree tree(budget.limits);
  // The second time, its whiteouts and links have something to act on.
  for (int i = 0; i < 2; ++i) {
    absl::string_view rest = input;
    absl::StatusOr<layers::Layer> layer = layers::ReadLayer([&] { return std::exchange(rest, {}); },
                                                            layers::Keep::kStartupFiles, budget);
    if (!layer.ok() || !tree.Apply(*std::move(layer)).ok()) return;
  }
  analysis::EvidenceFinder finder(tree, {.architecture = "amd64"});
  const absl::StatusOr<profile::Findings> findings = finder.Find(invocation);
  Expect(findings.ok(), "only emulation to fail");
  Expect(analysis::DecodeFindings("k", analysis::EncodeFindings("k", *findings)) == *findings,
         "the cache to keep findings as they are");
  ExpectLintCleanDraft(*findings);
}

}  // namespace

void Try(absl::string_view input) {
  const entry_point::Invocation invocation{.argv = {"/run", "app", "-v"},
                                           .mounts = {"/mnt/volume"}};
  TryAsLayer(input, invocation);
  entry_point::HandoverOf(input, invocation);
  if (const std::optional<profile::Findings> kept = analysis::DecodeFindings("0f1e", input)) {
    ExpectLintCleanDraft(*kept);
  }
}

}  // namespace nodefit::fuzz
