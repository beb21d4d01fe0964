#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "extender/control/controller.h"

namespace nodefit::control {

// Owns controllers, and the queue that runs them. None is called before the queue is started.
class Manager {
 public:
  // The surroundings must outlive it, and their `images` must be stopped before it is destroyed.
  explicit Manager(const Surroundings& surroundings)
      : queue_(surroundings.registry, surroundings.clock),
        events_(surroundings.api, queue_, surroundings.registry),
        context_{surroundings, queue_, events_} {}
  ~Manager() { Stop(); }

  // A controller may use those that were added before it, which outlive it.
  template <typename T, typename... Arguments>
  T& Add(Arguments&&... arguments) {
    auto controller = std::make_unique<T>(std::forward<Arguments>(arguments)...);
    T& added = *controller;
    controllers_.push_back(std::move(controller));
    return added;
  }

  // Waits for the running tasks, and destroys the controllers.
  void Stop() {
    queue_.Stop();
    while (!controllers_.empty()) controllers_.pop_back();
  }

  const Context& context() const { return context_; }
  std::vector<Controller*> controllers() const {
    std::vector<Controller*> all;
    all.reserve(controllers_.size());
    for (const std::unique_ptr<Controller>& each : controllers_) all.push_back(each.get());
    return all;
  }

 private:
  WorkQueue queue_;
  EventRecorder events_;
  const Context context_;
  std::vector<std::unique_ptr<Controller>> controllers_;
};

}  // namespace nodefit::control
