#pragma once

#include <array>
#include <atomic>
#include <csignal>

namespace nodefit::draft {

// While this lives, Ctrl-C, SIGTERM and SIGHUP only set arrived(). They take effect when it ends,
// so that scratch folders can be removed first. Only one may exist at a time.
class HeldSignals {
 public:
  HeldSignals() {
    struct sigaction handler = {};
    handler.sa_handler = [](int signal) {
      signal_ = signal;
      arrived_ = true;
    };
    handler.sa_flags = SA_RESTART;
    for (size_t i = 0; i < kSignals.size(); ++i) {
      sigaction(kSignals[i], nullptr, &earlier_[i]);
      if (earlier_[i].sa_handler != SIG_IGN) sigaction(kSignals[i], &handler, nullptr);
    }
  }
  HeldSignals(const HeldSignals&) = delete;
  HeldSignals& operator=(const HeldSignals&) = delete;
  ~HeldSignals() {
    for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &earlier_[i], nullptr);
    if (arrived_.exchange(false)) std::raise(signal_);
  }

  static const std::atomic<bool>& arrived() { return arrived_; }

 private:
  static constexpr std::array<int, 3> kSignals = {SIGINT, SIGTERM, SIGHUP};
  static inline std::atomic<bool> arrived_ = false;
  static inline std::atomic<int> signal_ = 0;

  std::array<struct sigaction, kSignals.size()> earlier_ = {};
};

}  // namespace nodefit::draft
