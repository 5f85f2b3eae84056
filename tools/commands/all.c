#include "tools/commands/all.h"

#define LIST_COMMAND(name) &name##_command,
#define LIST_JOB(title, ...) {title, (const Command *const[]){__VA_ARGS__ NULL}},

const Command *const commands[] = {EACH_JOB(WITHOUT_TITLE, LIST_COMMAND) NULL};
const CommandGroup command_groups[] = {EACH_JOB(LIST_JOB, LIST_COMMAND){0}};
