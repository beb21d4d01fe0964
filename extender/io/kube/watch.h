#pragma once

#include <utility>

#include "extender/io/kube/reflector.h"
#include "extender/io/system/loop.h"

namespace nodefit::kube {

// A Reflector with the thread that runs it, since a watch blocks for as long as it lasts. The
// arguments must outlive it.
class Watch {
 public:
  Watch(Reflector::Options options, ApiClient& api, Store& store, metrics::Registry& registry)
      : reflector_(
            CancelledBy(loop_, std::move(options)),
            [&api](const Call& call) { return api.Send(call); }, store, registry) {}
  ~Watch() { loop_.Stop(); }

  void Start() {
    loop_.Start([this] { return reflector_.Step(); });
  }
  Loop& loop() { return loop_; }
  // Once started, only its healthy_since() may be called.
  Reflector& reflector() { return reflector_; }

 private:
  static Reflector::Options CancelledBy(const Loop& loop, Reflector::Options options) {
    options.cancelled = &loop.stopping();
    return options;
  }

  Loop loop_;
  Reflector reflector_;
};

}  // namespace nodefit::kube
