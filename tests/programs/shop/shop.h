// The program that `which --diff` is tried on. Each test is a function's name and a number.
#pragma once

#define LIMIT 10
#define HERE() printf("%d\n", __LINE__)
#define BOTH(x) \
    (x)++;      \
    (x) *= 2
#define ON(number) case number:

int grade(int score);
int price(int item);
int total(int count);
int check(int value);
int where(int value);
int code(int value);
int leave(int value);
void stop_at(int value);

static inline int half(int value)
{
    if (value < 0)
        return 0;
    return value / 2;
}
