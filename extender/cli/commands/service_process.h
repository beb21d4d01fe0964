#pragma once

#include <malloc.h>
#include <sys/resource.h>

#include <algorithm>
#include <csignal>
#include <string>
#include <vector>

#include "extender/cli/commands/command.h"
#include "extender/io/system/log.h"

namespace nodefit::cli {

// What the commands that run until they are stopped have in common.
class ServiceProcess {
 public:
  Flag LogLevelFlag() {
    return {"--log-level", &log_level_, "LEVEL", "The least that is logged", false, kLevels};
  }

  // Must run before any thread starts, so that all inherit the blocked signals.
  void Prepare() {
    rlimit files{};
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
      files.rlim_cur = files.rlim_max;
      setrlimit(RLIMIT_NOFILE, &files);
    }
    // What is freed in one of glibc's arenas is of no use to the threads of another. With fewer
    // than these, the workers would wait more often for threads that parse.
    mallopt(M_ARENA_MAX, 4);
    // Left to itself, glibc raises these after one large request, and each arena then keeps up to
    // 64 MB at its top, which malloc_trim() does not reach.
    mallopt(M_MMAP_THRESHOLD, 16 << 20);
    mallopt(M_TRIM_THRESHOLD, 256 << 10);
    sigemptyset(&signals_);
    sigaddset(&signals_, SIGTERM);
    sigaddset(&signals_, SIGINT);
    pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
    StartServiceLog(
        static_cast<LogLevel>(std::ranges::find(kLevels, log_level_) - kLevels.begin()));
  }

  void AwaitStop() const {
    int signal = 0;
    sigwait(&signals_, &signal);
  }

 private:
  static inline const std::vector<std::string> kLevels = {"debug", "info", "warning", "error"};

  std::string log_level_ = "info";
  sigset_t signals_{};
};

}  // namespace nodefit::cli
