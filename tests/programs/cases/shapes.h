#pragma once

#ifdef __cplusplus
extern "C" {
#endif

int square(int side);
int cube(int side);
int prepare(void);
void give_up(int status);

#ifdef __cplusplus
}
#endif
