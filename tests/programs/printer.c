// Prints its environment, as main is given it and as libc has it, and exits with 3.
#include <stdio.h>

extern char **environ;

int main(int argc, char **argv, char **given)
{
    (void)argc, (void)argv;
    for (char **entry = given; *entry; entry++)
        puts(*entry);
    for (char **entry = environ; *entry; entry++)
        puts(*entry);
    return 3;
}
