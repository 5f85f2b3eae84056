// The command table in the forms that are installed or committed. Each appends to `out`.
#pragma once

#include "tools/cli/command.h"

void man_overview(GString *out);
void man_command(GString *out, const Command *command);
void markdown_reference(GString *out);
void bash_completion(GString *out);
