#pragma once

#include "extender/control/manager.h"
#include "extender/steering/controllers/context.h"
#include "extender/steering/controllers/residents.h"

namespace nodefit::steering {

// Adds those of steering's controllers that have no watch of their own. `residents` must outlive
// them.
void AddControllers(control::Manager& manager, const Context& context, Residents& residents);

}  // namespace nodefit::steering
