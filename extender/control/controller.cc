#include "extender/control/controller.h"

namespace nodefit::control {

Controller::Controller(const Context& context, const WorkQueue::LaneOptions& lane,
                       std::initializer_list<Signal*> inputs)
    : clock_(context.clock), queue_(context.queue), lane_(context.queue.AddLane(lane)) {
  for (Signal* input : inputs) listeners_.emplace_back(*input, [this] { Poke(); });
  Poke();
}

void Controller::Poke() {
  if (poked_.exchange(true)) return;
  queue_.Add(lane_, "", [this] {
    poked_.exchange(false);  // Unlike a store, this sees all that came before the last Poke().
    return Reconcile();
  });
}

}  // namespace nodefit::control
