#include "extender/examiner/layers/confinement.h"

#include <seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include <cerrno>
#include <csignal>
#include <system_error>

#include "absl/base/config.h"
#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"

namespace nodefit::examiner {
namespace {

absl::Status CannotConfine(int error) {
  return absl::InternalError(absl::StrCat("the child that reads layers cannot be confined: ",
                                          std::generic_category().message(error)));
}

bool Limit(int resource, rlim_t most) {
  rlimit limit{};
  getrlimit(resource, &limit);
  limit.rlim_cur = limit.rlim_max = std::min(most, limit.rlim_max);
  return setrlimit(resource, &limit) == 0;
}

}  // namespace

absl::Status Confine(const Allowance& allowance) {
  // A sanitizer's shadow memory would count against the limit.
#if defined(ABSL_HAVE_ADDRESS_SANITIZER) || defined(ABSL_HAVE_THREAD_SANITIZER)
  constexpr rlim_t kMemory = RLIM_INFINITY;
#else
  constexpr rlim_t kMemory = Allowance::kMemoryBytes;
#endif
  if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || !Limit(RLIMIT_CORE, 0) ||
      !Limit(RLIMIT_DATA, kMemory) || !Limit(RLIMIT_CPU, allowance.processor_seconds) ||
      !Limit(RLIMIT_FSIZE, allowance.file_bytes)) {
    return CannotConfine(errno);
  }
  scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
  if (filter == nullptr) return CannotConfine(ENOMEM);
  const absl::Cleanup releaser = [filter] { seccomp_release(filter); };
  for (const int call :
       {SCMP_SYS(read), SCMP_SYS(write), SCMP_SYS(writev), SCMP_SYS(pread64), SCMP_SYS(pwrite64),
        SCMP_SYS(lseek), SCMP_SYS(ftruncate), SCMP_SYS(close), SCMP_SYS(brk), SCMP_SYS(mmap),
        SCMP_SYS(mremap), SCMP_SYS(munmap), SCMP_SYS(madvise), SCMP_SYS(futex),
        SCMP_SYS(clock_gettime), SCMP_SYS(exit), SCMP_SYS(exit_group)}) {
    if (const int result = seccomp_rule_add(filter, SCMP_ACT_ALLOW, call, 0); result != 0)
      return CannotConfine(-result);
  }
  const int result = seccomp_load(filter);
  return result == 0 ? absl::OkStatus() : CannotConfine(-result);
}

}  // namespace nodefit::examiner
