#pragma once

#include <atomic>
#include <deque>
#include <initializer_list>
#include <string>

#include "absl/time/time.h"
#include "extender/control/context.h"
#include "extender/decision/pods/pod.h"
#include "extender/io/system/signal.h"

namespace nodefit::control {

// An unscheduled Pod that is new or has changed.
struct PendingPod {
  const decision::Pod& pod;
  const doc::Value& object;  // What `pod` was read from.
  const cluster::View& view;
  bool is_left_over;  // It was pending already when this process started.
};

// A part of `serve` that acts on the cluster in the background. It never polls: it is told of a
// change, takes the time from its context's clock, and says when it wants to be called again.
class Controller {
 public:
  // Only a change calls it again.
  static constexpr absl::Duration kIdle = WorkQueue::kDone;

  Controller(const Controller&) = delete;
  Controller& operator=(const Controller&) = delete;
  virtual ~Controller() = default;

  // These two run on the thread that watches Pods, so they should only take note and Poke().
  virtual void Pending(const PendingPod& /*pending*/) {}
  // It is bound or gone. `last_seen` lacks the spec, and is null if the watch missed the change.
  virtual void NoLongerPending(const std::string& /*uid*/, const doc::Value& /*last_seen*/) {}

 protected:
  // `lane` names it, and limits how often it is called. Each of `inputs` pokes it.
  Controller(const Context& context, const WorkQueue::LaneOptions& lane,
             std::initializer_list<Signal*> inputs = {});

  // Does what the present state calls for, and returns the longest that may pass before it is
  // called again. It is also called at the start and after each Poke(), but never twice at once.
  virtual absl::Duration Reconcile() = 0;

  // Thread-safe, and takes no lock.
  void Poke();

  // Tasks in it never run beside Reconcile(), unless its concurrency allows.
  WorkQueue::Lane& lane() { return lane_; }
  absl::Time Now() const { return clock_.Now(); }
  absl::Time WallTime() const { return clock_.WallTime(); }

 private:
  const Clock& clock_;
  WorkQueue& queue_;
  WorkQueue::Lane& lane_;
  std::atomic<bool> poked_ = false;
  std::deque<Signal::Listener> listeners_;
};

}  // namespace nodefit::control
