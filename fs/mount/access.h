// Who may do what. The kernel is not asked to check, as that would cost a round trip per dump.
//
// Counts follow the mode of the top directory alone: whoever may write there may dump to any
// object, whatever the umask of the program that dumped first. All else follows the usual rules.
#pragma once

#include "fs/mount/spot.h"

// Each gives 0, -EACCES or -EPERM. `mask` is of R_OK, W_OK and X_OK.
int access_top(const Mount *mount, const Caller *caller, int mask);
int access_spot(const Mount *mount, const Caller *caller, const Spot *spot, int mask);

// To remove or rename `node`.
int access_removal(const Mount *mount, const Caller *caller, const Spot *directory,
                   const Node *node);

int access_attributes(const Mount *mount, const Caller *caller, const Spot *spot,
                      const NewAttributes *wanted);

// Root, or the user who mounted.
bool access_is_owner(const Caller *caller, const Mount *mount);
