// The library of the project that the recipes are tried on.
#pragma once

int twice(int number);
int negate(int number);
int unused(int number);
