// --help, made from the commands' own descriptions.
#pragma once

#include "tools/command.h"

#include <stdio.h>

void help_print_overview(FILE *out);
void help_print_usage(FILE *out, const Command *command);
void help_print_command(const Command *command);
