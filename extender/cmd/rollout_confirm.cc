#include <iostream>

#include "extender/cmd/rollout_flags.h"
#include "extender/rollout/isolation.h"
#include "matcher/doc/status_macros.h"
#include "matcher/doc/text.h"

namespace nodefit::cmd {
namespace {

class ConfirmCommand : public Command {
 public:
  std::vector<Flag> Flags() override {
    return WithRolloutFlags(options_, {{"POOL", &pool_, "NAME", "The isolated pool", true}});
  }

  Result Run() override {
    NODEFIT_ASSIGN_OR_RETURN(const rollout::Session session, rollout::Session::Open(options_));
    constexpr int kMaxAttempts = 5;
    for (int attempt = 1;; ++attempt) {
      Result result = Confirm(session);
      if (!absl::IsAborted(result.status()) || attempt == kMaxAttempts) return result;
    }
  }

 private:
  Result Confirm(const rollout::Session& session) const {
    NODEFIT_ASSIGN_OR_RETURN(const rollout::StateStore::Stored stored, session.store.Read());
    rollout::State state = stored.state;
    rollout::PoolState& pool = state[pool_];
    if (!pool.isolated()) {
      NODEFIT_RETURN_IF_ERROR(rollout::CheckPools({pool_}, *session.view));
      std::cout << "The pool " << doc::Quoted(pool_) << " is not isolated, by the ConfigMap "
                << doc::Printable(session.store.ns() + "/" + session.store.name())
                << (stored.object.is_null() ? ", which does not exist; see --namespace" : "")
                << "\n";
      return Answer::kNo;
    }
    pool = rollout::Confirmed(pool, rollout::ReportsOf(*session.view->index)[pool_].stale);
    NODEFIT_RETURN_IF_ERROR(session.store.Replace(stored, state));
    std::cout << "The pool " << doc::Quoted(pool_) << " is open again. Acknowledged "
              << pool.acknowledged.size()
              << " stale node(s); dependent Pods avoid each until it reports.\n";
    return Answer::kYes;
  }

  rollout::SessionOptions options_;
  std::string pool_;
};

const bool kConfirmRegistered = RegisterCommand<ConfirmCommand>(
    "rollout confirm", "End a pool's isolation, and acknowledge its stale nodes");

}  // namespace
}  // namespace nodefit::cmd
