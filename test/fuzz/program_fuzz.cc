// The readers of a program's bytes: ELF, Go's build info, GPU code and instructions.

#include <algorithm>

#include "matcher/elf/amd_bundles.h"
#include "matcher/elf/elf.h"
#include "matcher/elf/instruction_scan.h"
#include "matcher/elf/nvidia_fatbins.h"
#include "test/fuzz/fuzz.h"

namespace nodefit::fuzz {

void Try(absl::string_view input) {
  const auto facts = matcher::ReadElf(input);
  const auto hint = matcher::ScanInstructions(input);
  if (facts.ok()) {
    Expect(matcher::IsElf(input), "only an ELF file to be read");
    Expect(std::ranges::is_sorted(facts->gpu.sass), "targets to be sorted");
    Expect(!absl::IsInvalidArgument(hint.status()), "a file that was read to be scanned");
  }
  if (hint.ok()) {
    const bool claims = hint->level != matcher::CpuLevel::kBaseline;
    Expect(claims != hint->evidence.empty(), "evidence for a claim, and for nothing else");
    Expect(!claims || !facts.ok() || facts->architecture == "amd64", "claims only about amd64");
  }

  // A section's reader also gets the input whole, so that a sanitizer sees it overrun its section.
  const matcher::ProgressCallback no_callback;
  matcher::ProgressMeter meter(no_callback);
  matcher::ParseGoBuildInfo(input).IgnoreError();
  matcher::ReadNvidiaFatbins(input, meter).IgnoreError();
  matcher::ReadAmdBundles(input, meter).IgnoreError();
}

}  // namespace nodefit::fuzz
