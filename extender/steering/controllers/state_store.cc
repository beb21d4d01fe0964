#include "extender/steering/controllers/state_store.h"

#include <memory>
#include <utility>

#include "extender/io/system/log.h"
#include "extender/steering/model/config_maps.h"
#include "matcher/base/digest.h"
#include "matcher/doc/json.h"

namespace nodefit::steering {
namespace {

doc::Value ParseConfigMap(absl::string_view json) {
  return doc::ParseJson(json, {.omit = {"managedFields"}}).value_or(doc::Value());
}

}  // namespace

StateStore::StateStore(const control::Context& context, std::string ns, Metrics& metrics)
    : context_(context),
      ns_(std::move(ns)),
      metrics_(metrics),
      lane_(context.queue.AddLane({"steering_state"})),
      states_(std::make_shared<const State>()) {}

void StateStore::Write(kube::Call call) {
  call.timeout = absl::Seconds(10);
  call.cancelled = &context_.queue.stopping();
  const std::string key = Sha256(call.path + call.body);
  {
    const MutexLock lock(mutex_);
    if (!recent_writes_.insert(key).second) return;
  }
  context_.queue.Add(lane_, key, [this, key, call = std::move(call), sent = false]() mutable {
    if (!std::exchange(sent, true)) {
      metrics_.state_writes.Note(context_.api.Do(call).status(), call.path);
      return absl::Seconds(1);
    }
    {
      const MutexLock lock(mutex_);
      recent_writes_.erase(key);
    }
    ++attempts_;
    changed().Send();
    return control::WorkQueue::kDone;
  });
}

void StateStore::Put(absl::string_view json, State& state) {
  const absl::Status status = PutConfigMap(ParseConfigMap(json), pool_, state);
  if (status.ok()) return;
  Log(LogLevel::kError, "steering goes without a ConfigMap that it cannot read",
      {{"error", status.message()}});
}

void StateStore::CommitList() {
  listed_.listed = true;
  Publish(std::exchange(listed_, {}));
}

void StateStore::Apply(absl::string_view json, bool deleted) {
  State state = *states_.Latest();
  deleted ? RemoveConfigMap(ParseConfigMap(json)["metadata"]["name"].text(), state)
          : Put(json, state);
  Publish(std::move(state));
}

void StateStore::Publish(State state) {
  metrics_.needs.Set(static_cast<double>(state.needs().size()));
  states_.Publish(std::make_shared<const State>(std::move(state)));
}

}  // namespace nodefit::steering
