// A shared absl::Status drops its reference inside libabsl_status.so, which Debian builds without
// TSan. TSan then misses the order of the last two owners, and reports the free as a race. This
// instrumented definition takes the library's place, so that no report needs to be suppressed.

#include "absl/status/status.h"

#if defined(ABSL_HAVE_THREAD_SANITIZER) && ABSL_LTS_RELEASE_VERSION == 20220623
void absl::Status::UnrefNonInlined(uintptr_t rep) {
  auto* const shared = RepToPointer(rep);
  if (shared->ref.fetch_sub(1, std::memory_order_acq_rel) == 1) delete shared;
}
#endif
