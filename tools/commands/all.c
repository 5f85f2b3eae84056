#include "tools/commands/all.h"

#define LIST_COMMAND(name) &name##_command,
const Command *const commands[] = {EACH_COMMAND(LIST_COMMAND) NULL};
