#include "extender/steering/controllers/all.h"

#include "extender/steering/controllers/explainer.h"
#include "extender/steering/controllers/gatekeeper.h"
#include "extender/steering/controllers/labeller.h"
#include "extender/steering/controllers/launch_guard.h"
#include "extender/steering/controllers/preparer.h"
#include "extender/steering/controllers/retirer.h"

namespace nodefit::steering {

void AddControllers(control::Manager& manager, const Context& context, Residents& residents) {
  auto& labeller = manager.Add<Labeller>(context, residents, manager.Add<LaunchGuard>(context));
  auto& gatekeeper = manager.Add<Gatekeeper>(context, labeller);
  manager.Add<Explainer>(context);
  manager.Add<Retirer>(context, gatekeeper.wishes());
  manager.Add<Preparer>(context, gatekeeper.wishes());
}

}  // namespace nodefit::steering
