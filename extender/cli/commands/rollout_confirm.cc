#include <iostream>

#include "extender/cli/commands/commands.h"
#include "extender/cli/commands/rollout_flags.h"
#include "extender/rollout/isolation.h"
#include "matcher/base/status_macros.h"
#include "matcher/base/text.h"

namespace nodefit::cli {
namespace {

class ConfirmCommand : public Command {
 public:
  std::vector<Flag> Flags() override {
    return WithRolloutFlags(options_, {{"POOL", &pool_, "NAME", "The isolated pool", true}});
  }

  Result Run() override {
    NODEFIT_ASSIGN_OR_RETURN(const reports::RolloutSession session,
                             reports::RolloutSession::Open(options_));
    constexpr int kMaxAttempts = 5;
    for (int attempt = 1;; ++attempt) {
      Result result = Confirm(session);
      if (!absl::IsAborted(result.status()) || attempt == kMaxAttempts) return result;
    }
  }

 private:
  Result Confirm(const reports::RolloutSession& session) const {
    NODEFIT_ASSIGN_OR_RETURN(const rollout::StateStore::Stored stored, session.store.Read());
    rollout::State state = stored.state;
    rollout::PoolState& pool = state[pool_];
    if (!pool.isolated()) {
      NODEFIT_RETURN_IF_ERROR(reports::CheckPools({pool_}, *session.view));
      std::cout << "The pool " << Quoted(pool_) << " is not isolated, by the ConfigMap "
                << Printable(session.store.ns() + "/" + session.store.name())
                << (stored.object.is_null() ? ", which does not exist; see --namespace" : "")
                << "\n";
      return Answer::kNo;
    }
    pool = rollout::Confirmed(pool, rollout::ReportsOf(*session.view->index)[pool_].stale);
    NODEFIT_RETURN_IF_ERROR(session.store.Replace(stored, state));
    std::cout << "The pool " << Quoted(pool_) << " is open again. Acknowledged "
              << pool.acknowledged.size()
              << " stale node(s); dependent Pods avoid each until it reports.\n";
    return Answer::kYes;
  }

  reports::RolloutSessionOptions options_;
  std::string pool_;
};

}  // namespace

std::unique_ptr<Command> NewRolloutConfirm() { return std::make_unique<ConfirmCommand>(); }

}  // namespace nodefit::cli
